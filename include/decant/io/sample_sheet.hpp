#pragma once

#include "decant/core/sparse.hpp"
#include "decant/io/sheet.hpp"

namespace decant::io {

/// The column of a sheet that names most of `samples`.
Index find_sample_column(const Sheet& sheet, const Names& samples);

/// For each of the sheet's `rows`. Levels are in alphabetical order, whatever their letter case.
Labelling encode_levels(const Sheet& sheet, const std::string& heading, const Indices& rows);

struct Encoding {
  bool is_tested = false;  ///< Then a few whole numbers, such as doses, stay numbers.
  std::string baseline;    ///< The level without a term; if empty, the first.
};

/// One column of `encode_covariates`, with a name on each row.
Table encode_column(const Sheet& sheet, const std::string& heading, const Indices& rows,
                    const Encoding& encoding = {});

/// Numbers, or dates as a sheet reads them. `place` is for messages.
Vector parse_times(const Names& cells, std::string_view place);

/// One row per number or date column, and one per further level of a text column; a column for
/// each of the sheet's `rows`. Missing where the sheet has no value, or the row is -1.
Matrix encode_covariates(const Sheet& sheet, const Names& columns, const Indices& rows);

struct TwoGroups {
  Names levels;     ///< In alphabetical order.
  Indices members;  ///< Per row: 0, 1, or -1 for neither.
};
TwoGroups encode_two_groups(const Sheet& sheet, const std::string& column, const Indices& rows);

}  // namespace decant::io
