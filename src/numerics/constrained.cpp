#include "decant/numerics/constrained.hpp"

#include <cmath>

#include "decant/numerics/dense.hpp"

namespace decant {
namespace {

/// Lawson and Hanson's method, started from the largest free set found by dropping negatives,
/// since most samples hold most types.
class ActiveSet {
 public:
  ActiveSet(const Matrix& gram, std::span<const double> cross, bool unit_total)
      : gram_(gram), cross_(cross), unit_total_(unit_total), free_(all_indices(gram.rows())) {}

  Vector solve() {
    Vector x = solve_free();
    while (std::erase_if(free_, [&](Index j) { return x[j] <= 0; }) > 0) x = solve_free();
    for (Index round = 0; round < 10 * gram_.rows(); ++round) {
      const Index entering = most_wanted(x);
      if (entering < 0) break;
      free_.push_back(entering);
      Vector target = solve_free();
      if (target[entering] <= 0) break;  // its gain was rounding error
      while (step_to_boundary(x, target)) target = solve_free();
      x = std::move(target);
    }
    return x;
  }

  /// The optimum with all but the free entries at zero.
  Vector solve_free() const {
    Vector x(gram_.rows());
    if (free_.empty()) return x;
    // Under a unit total, the last free entry is one less the sum of the others.
    const Index count = std::ssize(free_) - (unit_total_ ? 1 : 0);
    const Index last = free_.back();
    Matrix a(count, count);
    Vector b(count);
    for (Index r = 0; r < count; ++r) {
      const Index j = free_[r];
      const double shift = gram_(last, last) - gram_(j, last);
      b[r] = cross_[j] + (unit_total_ ? shift - cross_[last] : 0);
      for (Index c = 0; c < count; ++c) {
        a(r, c) = gram_(j, free_[c]) + (unit_total_ ? shift - gram_(last, free_[c]) : 0);
      }
    }
    const Vector solution = solve_semidefinite(a, b);
    for (Index r = 0; r < count; ++r) x[free_[r]] = solution[r];
    if (unit_total_) x[last] = 1 - sum(solution);
    return x;
  }

 private:
  /// The entry at zero whose release helps most; -1 at the optimum.
  Index most_wanted(const Vector& x) const {
    const Vector fitted = times(gram_, x);
    const double level = unit_total_ ? cross_[free_[0]] - fitted[free_[0]] : 0;
    Index best = -1;
    double best_gain = 0;
    for (Index j = 0; j < gram_.rows(); ++j) {
      const double slope = cross_[j] - fitted[j] - level;
      if (x[j] > 0 || slope <= 1e-12 * (std::abs(cross_[j]) + std::abs(fitted[j]))) continue;
      const double gain = slope / std::sqrt(gram_(j, j) + 1e-300);
      if (gain > best_gain) {
        best = j;
        best_gain = gain;
      }
    }
    return best;
  }

  /// Moves toward `target` until an entry reaches zero, and fixes it there. False if none does.
  bool step_to_boundary(Vector& x, const Vector& target) {
    double step = 2;
    Index blocking = -1;
    for (const Index j : free_) {
      const double reach = x[j] > 0 ? x[j] / (x[j] - target[j]) : 0;
      if (target[j] <= 0 && reach < step) {
        step = reach;
        blocking = j;
      }
    }
    if (blocking < 0) return false;
    for (const Index j : free_) x[j] += step * (target[j] - x[j]);
    x[blocking] = 0;
    std::erase(free_, blocking);
    return true;
  }

  const Matrix& gram_;
  std::span<const double> cross_;
  bool unit_total_;
  Indices free_;
};

}  // namespace

Vector nonnegative_least_squares(const Matrix& gram, std::span<const double> cross) {
  return ActiveSet(gram, cross, false).solve();
}

Vector simplex_least_squares(const Matrix& gram, std::span<const double> cross) {
  return ActiveSet(gram, cross, true).solve();
}

Vector nearest_on_simplex(std::span<const double> point) {
  return simplex_least_squares(diagonal_matrix(Vector(point.size(), 1.0)), point);
}

Vector unit_total_least_squares(const Matrix& gram, std::span<const double> cross) {
  return ActiveSet(gram, cross, true).solve_free();
}

}  // namespace decant
