#pragma once

#include "decant/linalg/weighted.hpp"
#include "decant/methods/fractions.hpp"

namespace decant::fractions {

/// Whether a fit must total one by itself, or is rescaled to that afterwards.
enum class Total { free, one };

Vector solve(Total total, const Matrix& gram, std::span<const double> cross);

/// A few samples that are fitted together, one per row, so that their sums are matrix products.
struct Batch {
  /// `samples` has a row per sample.
  Batch(Matrix samples, Index types);

  Index size() const { return values.rows(); }
  bool is_usable(Index i) const { return status[i] <= Status::not_converged; }
  /// Sets `grams` and `crosses` from `weights`.
  void weigh(const Design& design);

  Matrix values;    ///< Zero where not measured.
  Matrix measured;  ///< 1 or 0.
  std::vector<Status> status;
  Indices features_used;

  Matrix weights;
  Matrix grams;  ///< Packed.
  Matrix crosses;
  Matrix coefficients;
  /// The covariance of `crosses`, packed. If a method leaves it empty, the residuals give it.
  Matrix spreads;
  /// How much of a small change in a value a robust fit passes on, beside a plain one.
  Vector sensitivity;
};

/// Least squares with equal weights. Complete samples share one Gram matrix.
void fit_unweighted(Batch& batch, const Design& design, Total total);

/// How far each fitted value follows its own measurement, from 0 to 1.
Matrix leverages(const Batch& batch, const Design& design);

}  // namespace decant::fractions
