#pragma once

#include <optional>

#include "io/text/head.hpp"

namespace decant::io {

/// Where the names and numbers of a text table are. Formats start from `find_layout` and adjust it.
struct Layout {
  Path path;
  Dialect dialect;
  Index header_line = 0;  ///< Rows follow it. 0 if there is no header.
  Names headings;         ///< One per column of the rows.
  Index name_column = 0;
  std::optional<Index> alias_column;  ///< A second name, such as a symbol beside an id.

  Indices value_columns;    ///< Ascending.
  std::string skip_prefix;  ///< Lines that start with it are no rows.
  Names first_names;        ///< Those of the rows in the head.
};

/// Finds header, dialect and annotation columns from `lines`, which may start with titles.
Layout find_layout(const Path& path, std::span<const Line> lines);

/// The same for rows that have no header above them.
Layout layout_with_headings(const Path& path, std::span<const Line> rows, char delimiter,
                            Names headings);

/// The position in `lines` of the header of a table that is `width` cells wide.
size_t find_header(std::span<const Line> lines, char delimiter, Index width);

/// Throws InputError if two of the `columns` have one heading, or one has none.
void check_headings(const Path& path, Index line, const Names& headings, const Indices& columns);

}  // namespace decant::io
