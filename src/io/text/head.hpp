#pragma once

#include "decant/core/file.hpp"
#include "io/text/cells.hpp"

namespace decant::io {

struct Line {
  Index number;  ///< From 1, as an editor counts.
  std::string text;
};

/// The first lines of a text file that are not blank: enough to tell its format and dialect.
struct Head {
  Path path;
  std::vector<Line> lines;
};

/// Throws InputError if the file is empty or is not text.
Head read_head(const Path& path);

/// Whether a line holds nothing but space, quotes and delimiters.
bool is_blank(std::string_view line);

/// The delimiter under which `lines` look most like a table.
char find_delimiter(std::span<const Line> lines);

/// The number of cells that most rows of `lines` have, titles and comments aside.
Index usual_width(std::span<const Line> lines, char delimiter);

/// The decimal mark and grouping that `cells` show.
Dialect find_dialect(char delimiter, const Names& cells);

/// Whether a heading reads like that of a column of names, as "gene_id" does.
bool is_label(std::string_view heading);

/// A heading in lower case, with only its letters and digits: "Gene ID" is "geneid".
std::string plain_heading(std::string_view heading);

}  // namespace decant::io
