#pragma once

#include "methods/precision/split.hpp"

namespace decant::precision {

struct LassoSettings {
  bool refit = false;
  bool wants_deviance = false;
  double tolerance = 1e-7;
};

/// The graphical lasso of `matrix`, which has a unit diagonal, after projection if it is not
/// positive semidefinite on the scale of `deviations`. An entry's penalty is the product of its two
/// `penalty_roots`. Collective over the matrix's grid.
Piece graphical_lasso(SymmetricMatrix matrix, const Vector& deviations, const Vector& penalty_roots,
                      const LassoSettings& settings);

}  // namespace decant::precision
