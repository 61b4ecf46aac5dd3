#pragma once

#include <optional>

#include "decant/core/file.hpp"
#include "decant/core/matrix.hpp"

namespace decant::io {

/// A small table of text, such as a sample sheet, held whole. All rows are equally wide.
class Sheet {
 public:
  /// Lists and maps often come without a header; a sample sheet always has one.
  enum class Header { required, optional };

  explicit Sheet(const Path& path, Header header = Header::required);

  const Path& path() const { return path_; }
  /// Empty if the file has no header.
  const Names& headings() const { return headings_; }
  Index rows() const { return std::ssize(lines_); }
  Index width() const { return std::ssize(columns_); }
  Index line(Index row) const { return lines_[row]; }
  const Names& column(Index index) const { return columns_[index]; }

  /// The column with this heading; case, spaces and punctuation do not matter.
  std::optional<Index> find(std::string_view heading) const;
  /// The same, but throws InputError with the headings that there are.
  Index require(std::string_view heading) const;
  /// Throws InputError, saying what the file should hold, if it has fewer columns.
  void require_width(Index width, std::string_view expected) const;

  /// A column's numbers, or nothing if it holds text. Dates count as days.
  std::optional<Vector> try_numbers(Index column) const;
  /// The same, but throws InputError with the line of the first cell that is no number.
  Vector numbers(Index column) const;

 private:
  Path path_;
  char delimiter_ = '\t';
  Names headings_;
  std::vector<Names> columns_;
  Indices lines_;
};

/// Whether a cell says "not known": empty, NA and their like.
bool is_missing_cell(std::string_view cell);

}  // namespace decant::io
