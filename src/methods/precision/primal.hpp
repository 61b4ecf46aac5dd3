#pragma once

#include "decant/linalg/symmetric.hpp"

namespace decant::precision {

/// An entry of the precision matrix that may be other than zero.
struct Unknown {
  Place place;
  double covariance = 0;
  double penalty = 0;  ///< Times the entry's size.
  double ridge = 0;    ///< Times half its square: the variance of `covariance`.
  double value = 0;

  bool is_diagonal() const { return place.row == place.column; }
};

/// Minimises `-log det X + tr(S X)` and the penalties over the `unknowns`, from their values, which
/// must make a positive definite matrix. So does every step, whatever S is. Leaves the inverse in
/// `work`, and returns whether the optimality conditions hold to `tolerance`. Collective.
bool solve_primal(SymmetricMatrix& work, std::vector<Unknown>& unknowns, double tolerance);

/// The same with a sparse factor, on this rank.
bool solve_sparse(Index size, std::vector<Unknown>& unknowns, double tolerance);

/// The log-determinant of the matrix with these values, if it is positive definite. Collective.
std::optional<double> log_determinant(SymmetricMatrix& work, const std::vector<Unknown>& unknowns);

std::vector<Place> places_of(const std::vector<Unknown>& unknowns);

}  // namespace decant::precision
