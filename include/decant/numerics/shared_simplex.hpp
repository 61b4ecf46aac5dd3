#pragma once

#include "decant/core/matrix.hpp"

namespace decant {

/// `simplex_least_squares` for many problems with one Gram matrix. For a given set of non-zero
/// entries the answer is linear in the cross products, so each set's map is worked out only once.
class SharedSimplex {
 public:
  explicit SharedSimplex(Matrix gram);

  void solve(std::span<const double> cross, std::span<double> solution);

 private:
  /// Entries by (entries + 1): gives the non-zero entries, and the multipliers of the others.
  const Matrix& map_for(unsigned set);

  Matrix gram_;
  std::vector<Matrix> maps_;  ///< Empty if there are too many sets to keep.
};

}  // namespace decant
