#include "decant/numerics/shared_simplex.hpp"

#include "decant/numerics/constrained.hpp"
#include "decant/numerics/dense.hpp"

namespace decant {

SharedSimplex::SharedSimplex(Matrix gram) : gram_(std::move(gram)) {
  const Matrix covariance = covariance_on_simplex(gram_);
  bool is_well_posed = gram_.rows() <= 12;
  for (Index j = 0; j < gram_.rows(); ++j)
    is_well_posed = is_well_posed && covariance(j, j) * gram_(j, j) < 1e6;
  if (is_well_posed) maps_.resize(size_t{1} << gram_.rows());
}

const Matrix& SharedSimplex::map_for(unsigned set) {
  Matrix& map = maps_[set];
  if (map.rows() > 0) return map;
  const Index size = gram_.rows();
  const Indices free = indices_where(size, [&](Index j) { return (set >> j & 1) != 0; });
  const Matrix own = gram_.pick_rows(free).pick_columns(free);
  const Matrix slopes = covariance_on_simplex(own);
  const Vector offset = unit_total_least_squares(own, Vector(free.size()));
  map = Matrix(size, size + 1);
  for (Index r = 0; r < own.rows(); ++r) {
    for (Index c = 0; c < own.rows(); ++c) map(free[r], free[c]) = slopes(r, c);
    map(free[r], size) = offset[r];
  }
  for (Index j = 0; j < size; ++j) {
    if ((set >> j & 1) != 0) continue;
    for (const Index k : free) add_scaled(map.row(j), map.row(k), gram_(j, k) - gram_(free[0], k));
    map(j, j) -= 1;
    map(j, free[0]) += 1;
  }
  return map;
}

void SharedSimplex::solve(std::span<const double> cross, std::span<double> solution) {
  const Index size = gram_.rows();
  unsigned set = maps_.size() - 1;
  // Swapping all entries of the wrong sign at once almost always ends in a few rounds.
  for (int round = 0; round < 8 && !maps_.empty() && set != 0; ++round) {
    const Matrix& map = map_for(set);
    unsigned wrong = 0;
    for (Index j = 0; j < size; ++j) {
      double value = map(j, size);
      for (Index k = 0; k < size; ++k) value += map(j, k) * cross[k];
      wrong |= static_cast<unsigned>(value < 0) << j;
      solution[j] = (set >> j & 1) != 0 ? value : 0;
    }
    if (wrong == 0) return;
    set ^= wrong;
  }
  std::ranges::copy(simplex_least_squares(gram_, cross), solution.begin());
}

}  // namespace decant
