#pragma once

#include "decant/core/matrix.hpp"

/// Exact constrained least squares from a Gram matrix `X'X` and `X'y`, by active sets.
namespace decant {

/// The best `x` with no negative entry.
Vector nonnegative_least_squares(const Matrix& gram, std::span<const double> cross);

/// The best `x` with no negative entry and a total of one.
Vector simplex_least_squares(const Matrix& gram, std::span<const double> cross);

/// The point with no negative entry and a total of one that is nearest to `point`.
Vector nearest_on_simplex(std::span<const double> point);

/// The best `x` with a total of one, whatever its signs.
Vector unit_total_least_squares(const Matrix& gram, std::span<const double> cross);

}  // namespace decant
