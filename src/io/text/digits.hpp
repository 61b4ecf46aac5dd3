#pragma once

#include <span>
#include <string_view>

#include "decant/core/index.hpp"

/// The quick paths for cells that hold only digits and a decimal mark. Both may read up to
/// `Chunk::padding` bytes past the text they are given.
namespace decant::io {

struct PlainSyntax {
  char delimiter;
  char decimal;
  bool signs = false;  ///< Whether a minus may come first.
};

/// Parses cells from `place` into `values` until one is not plain or `values` is full. Returns how
/// many it parsed, and leaves `place` at the next cell, or one past `end` after the last.
Index parse_plain_cells(const char*& place, const char* end, PlainSyntax syntax,
                        std::span<double> values);

/// The number of cells in `text` if it has only digits, decimal marks and delimiters; else -1.
Index count_plain_cells(std::string_view text, char delimiter, char decimal);

}  // namespace decant::io
