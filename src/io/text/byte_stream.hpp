#pragma once

#include <memory>
#include <span>

#include "decant/core/file.hpp"

namespace decant::io {

/// A file's text from start to end: decompressed, and turned from UTF-16 into UTF-8.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  /// Fills `bytes` as far as the text reaches, and returns how many were read. Throws InputError
  /// if the file is damaged or cut short.
  virtual Index read(std::span<char> bytes) = 0;
  /// How many of the file's own bytes have been used.
  virtual Index consumed() const = 0;
  /// Whether the text is the file's own bytes, so that it can be read from any place.
  virtual bool is_plain() const { return false; }
};

std::unique_ptr<ByteStream> open_text(const Path& path);

}  // namespace decant::io
