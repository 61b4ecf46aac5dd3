#include "methods/precision/primal.hpp"

#include <cmath>
#include <deque>

#include "decant/numerics/sparse_factor.hpp"

namespace decant::precision {
namespace {

constexpr int most_steps = 2000;
constexpr size_t steps_remembered = 12;

/// What `SparseFactor` offers, on a dense matrix.
class DenseFactor {
 public:
  DenseFactor(SymmetricMatrix& work, std::vector<Place> places)
      : work_(work), places_(std::move(places)) {}

  std::optional<double> factor(std::span<const double> values) {
    work_.assign(places_, values);
    return work_.factor();
  }
  Vector inverse() {
    work_.invert_factored();
    return work_.gather(places_);
  }

 private:
  SymmetricMatrix& work_;
  std::vector<Place> places_;
};

/// Limited-memory BFGS within an orthant (Andrew and Gao, 2007), scaled by the Hessian's diagonal.
/// It asks of the matrix only a factorisation and an inverse per step.
template <class Factor>
class PrimalSolver {
 public:
  PrimalSolver(Factor& work, Index size, const std::vector<Unknown>& unknowns)
      : work_(work), unknowns_(unknowns), diagonal_of_(size) {
    for (size_t k = 0; k < unknowns.size(); ++k) {
      if (unknowns[k].is_diagonal()) diagonal_of_[unknowns[k].place.row] = static_cast<Index>(k);
    }
  }

  bool solve(Vector& values, double tolerance) {
    Point point{values};
    if (!evaluate(point)) throw std::logic_error("the start is not positive definite");
    differentiate(point);
    for (int step = 0; step < most_steps && point.violation > tolerance; ++step) {
      std::optional<Point> next = search(point, direction(point));
      if (!next && history_.empty()) break;
      if (!next) {
        history_.clear();
        continue;
      }
      remember(point, *next);
      point = std::move(*next);
    }
    values = point.values;
    if (point.violation <= tolerance) return true;
    evaluate(point);
    work_.inverse();
    return false;
  }

 private:
  struct Point {
    Vector values;
    double objective = 0;
    Vector smooth;     ///< The gradient without the penalty.
    Vector slope;      ///< With it, at its smallest; zero for an entry that rests at zero.
    Vector curvature;  ///< The Hessian's diagonal.
    double violation = 0;
  };
  struct Change {
    Vector values;
    Vector gradient;
  };

  double copies(size_t k) const { return unknowns_[k].is_diagonal() ? 1 : 2; }

  bool evaluate(Point& point) {
    const auto log_det = work_.factor(point.values);
    if (!log_det) return false;
    point.objective = -*log_det;
    for (size_t k = 0; k < unknowns_.size(); ++k) {
      const Unknown& u = unknowns_[k];
      const double x = point.values[k];
      point.objective +=
          copies(k) * (x * (u.covariance + u.ridge * x / 2) + u.penalty * std::abs(x));
    }
    return true;
  }

  void differentiate(Point& point) {
    const Vector inverse = work_.inverse();
    for (size_t k = 0; k < unknowns_.size(); ++k) {
      const Unknown& u = unknowns_[k];
      const double x = point.values[k];
      const double smooth = u.covariance + u.ridge * x - inverse[k];
      const double slope = x != 0
                               ? smooth + std::copysign(u.penalty, x)
                               : std::copysign(std::max(0.0, std::abs(smooth) - u.penalty), smooth);
      const double scale =
          inverse[diagonal_of_[u.place.row]] * inverse[diagonal_of_[u.place.column]];
      point.smooth.push_back(copies(k) * smooth);
      point.slope.push_back(copies(k) * slope);
      point.curvature.push_back(
          copies(k) * (u.ridge + scale + (u.is_diagonal() ? 0 : inverse[k] * inverse[k])));
      point.violation = std::max(point.violation, std::abs(slope) / std::sqrt(scale));
    }
  }

  Vector direction(const Point& point) const {
    const size_t size = unknowns_.size();
    const auto on_free = [&](Vector vector) {
      for (size_t k = 0; k < size; ++k)
        vector[k] *= point.values[k] != 0 || point.slope[k] != 0 ? 1 : 0;
      return vector;
    };
    std::vector<Change> usable;
    for (const Change& change : history_) {
      Change free{on_free(change.values), on_free(change.gradient)};
      if (dot(free.values, free.gradient) > 0) usable.push_back(std::move(free));
    }
    Vector step = point.slope;
    Vector shares(usable.size());
    for (size_t h = usable.size(); h-- > 0;) {
      shares[h] = dot(usable[h].values, step) / dot(usable[h].values, usable[h].gradient);
      add_scaled(step, usable[h].gradient, -shares[h]);
    }
    const auto scaled = [&](Vector vector) {
      std::ranges::transform(vector, point.curvature, vector.begin(), std::divides{});
      return vector;
    };
    step = scaled(std::move(step));
    scale(step, usable.empty() ? 0.5
                               : dot(usable.back().values, usable.back().gradient) /
                                     dot(usable.back().gradient, scaled(usable.back().gradient)));
    for (size_t h = 0; h < usable.size(); ++h) {
      const Change& change = usable[h];
      add_scaled(step, change.values,
                 shares[h] - dot(change.gradient, step) / dot(change.values, change.gradient));
    }
    scale(step, -1);
    return step;
  }

  std::optional<Point> search(const Point& from, const Vector& step) {
    for (int halving = 0; halving < 30; ++halving) {
      Point to{from.values};
      double promised = 0;
      for (size_t k = 0; k < step.size(); ++k) {
        // A penalised entry stops at zero rather than cross it.
        const double side = from.values[k] != 0 ? from.values[k] : -from.slope[k];
        to.values[k] += std::ldexp(step[k], -halving);
        if (unknowns_[k].penalty > 0 && to.values[k] * side <= 0) to.values[k] = 0;
        promised += from.slope[k] * (to.values[k] - from.values[k]);
      }
      if (promised >= 0 || !evaluate(to)) continue;
      // Near the optimum the objective changes by less than its rounding; its slope still tells.
      const double rounding =
          1e-13 * (std::abs(from.objective) + static_cast<double>(diagonal_of_.size()));
      if (to.objective > from.objective + 1e-4 * promised + rounding) continue;
      differentiate(to);
      double bend = 0;
      for (size_t k = 0; k < step.size(); ++k)
        bend += (to.smooth[k] - from.smooth[k]) * (to.values[k] - from.values[k]);
      if (to.objective < from.objective - rounding || bend < -2 * promised) return to;
    }
    return {};
  }

  void remember(const Point& from, const Point& to) {
    Change& change = history_.emplace_back(Change{to.values, to.smooth});
    add_scaled(change.values, from.values, -1);
    add_scaled(change.gradient, from.smooth, -1);
    if (history_.size() > steps_remembered) history_.pop_front();
  }

  Factor& work_;
  const std::vector<Unknown>& unknowns_;
  Indices diagonal_of_;
  std::deque<Change> history_;
};

Vector values_of(const std::vector<Unknown>& unknowns) {
  Vector values;
  for (const Unknown& unknown : unknowns) values.push_back(unknown.value);
  return values;
}

template <class Factor>
bool solve_with(Factor& factor, Index size, std::vector<Unknown>& unknowns, double tolerance) {
  Vector values = values_of(unknowns);
  const bool converged = PrimalSolver(factor, size, unknowns).solve(values, tolerance);
  for (size_t k = 0; k < unknowns.size(); ++k) unknowns[k].value = values[k];
  return converged;
}

}  // namespace

std::vector<Place> places_of(const std::vector<Unknown>& unknowns) {
  std::vector<Place> places;
  places.reserve(unknowns.size());
  for (const Unknown& unknown : unknowns) places.push_back(unknown.place);
  return places;
}

std::optional<double> log_determinant(SymmetricMatrix& work, const std::vector<Unknown>& unknowns) {
  work.assign(places_of(unknowns), values_of(unknowns));
  return work.factor();
}

bool solve_primal(SymmetricMatrix& work, std::vector<Unknown>& unknowns, double tolerance) {
  DenseFactor factor(work, places_of(unknowns));
  return solve_with(factor, work.size(), unknowns, tolerance);
}

bool solve_sparse(Index size, std::vector<Unknown>& unknowns, double tolerance) {
  SparseFactor factor(size, places_of(unknowns));
  return solve_with(factor, size, unknowns, tolerance);
}

}  // namespace decant::precision
