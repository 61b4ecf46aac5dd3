#pragma once

#include "decant/io/sheet.hpp"

namespace decant::io {

/// The column of a sheet that names most of `samples`.
Index find_sample_column(const Sheet& sheet, const Names& samples);

/// One row per number or date column, and one per further level of a text column; a column for
/// each of the sheet's `rows`. Missing where the sheet has no value, or the row is -1.
Matrix encode_covariates(const Sheet& sheet, const Names& columns, const Indices& rows);

struct TwoGroups {
  Names levels;     ///< In alphabetical order.
  Indices members;  ///< Per row: 0, 1, or -1 for neither.
};
TwoGroups encode_two_groups(const Sheet& sheet, const std::string& column, const Indices& rows);

}  // namespace decant::io
