#pragma once

#include <optional>

#include "decant/core/matrix.hpp"

namespace decant::io {

/// Days since 1970 for a column of dates in one spelling, with or without a time of day; nothing if
/// it holds anything else. Throws InputError, naming `place`, if day and month could be swapped.
std::optional<Vector> parse_dates(const Names& cells, std::string_view place);

}  // namespace decant::io
