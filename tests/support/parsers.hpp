#pragma once

#include <functional>
#include <map>

#include "decant/core/file.hpp"

namespace decant::test {

/// One of decant's parsers, for property tests and fuzzing.
struct Parser {
  std::string example;  ///< A valid input.
  /// Reads `bytes` as a file in `folder`. It may throw InputError, and nothing else.
  std::function<void(const Path& folder, std::string_view bytes)> read;
};

const std::map<std::string, Parser>& parsers();

Path write_file(const Path& path, std::string_view bytes);
/// `text` as one gzip member of stored blocks.
std::string as_gzip(std::string_view text);
/// ASCII `text` as spreadsheets save "Unicode text".
std::string as_utf16(std::string_view text);

}  // namespace decant::test
