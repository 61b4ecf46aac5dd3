#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "decant/parallel/context.hpp"
#include "io/text/byte_stream.hpp"

namespace decant::io {

/// Whole lines of text. Each ends in '\n', and `padding` bytes past the last may be read.
class Chunk {
 public:
  static constexpr Index padding = 64;

  std::string_view text() const { return {bytes_.get() + begin_, bytes_.get() + end_}; }

 private:
  friend class LineChunks;
  std::span<char> grow(Index more);

  std::unique_ptr<char[]> bytes_;  // NOLINT(modernize-avoid-c-arrays): left uninitialised
  Index begin_ = 0;
  Index end_ = 0;
  Index capacity_ = 0;
};

/// A text file cut into numbered chunks of whole lines, the same for any ranks and threads.
/// Plain files are read at the chunk's own place; compressed ones are streamed by every rank.
class LineChunks {
 public:
  LineChunks(Context context, const Path& path);

  /// Chunk `number`, or nothing past the end. Any thread may take each of its rank's chunks once.
  std::optional<Chunk> take(Index number);

  Index file_size() const { return size_; }
  /// How far into the file chunk `number` lies, roughly.
  Index position(Index number) const;

 private:
  std::optional<Chunk> read_in_place(Index number) const;
  std::optional<Chunk> read_next();
  void finish(Chunk& chunk, bool first) const;
  void check_length(Index bytes) const;

  Context context_;
  Path path_;
  File file_;
  Index size_;
  std::unique_ptr<ByteStream> stream_;
  char line_end_ = '\n';
  mutable std::mutex mutex_;
  Index next_ = 0;
  Index streamed_ = 0;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::string carried_;
  std::map<Index, Chunk> waiting_;
};

/// Removes the first line from `text` and returns it without its ending.
std::string_view take_line(std::string_view& text);

/// A whole file, with '\n' after each line. Throws InputError if it is larger than a sheet may be.
std::string read_small_text(const Path& path);

/// Hands `take` each line and its number, in order, until it returns false. One thread.
void for_each_line(const Path& path, const std::function<bool(std::string_view, Index)>& take);

}  // namespace decant::io
