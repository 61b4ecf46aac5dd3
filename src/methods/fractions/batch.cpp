#include "methods/fractions/batch.hpp"

#include <cmath>

#include "decant/numerics/constrained.hpp"
#include "decant/numerics/dense.hpp"

namespace decant::fractions {
Vector solve(Total total, const Matrix& gram, std::span<const double> cross) {
  return total == Total::one ? simplex_least_squares(gram, cross)
                             : nonnegative_least_squares(gram, cross);
}

Batch::Batch(Matrix samples, Index types)
    : values(std::move(samples)),
      measured(blank_missing(values)),
      coefficients(values.rows(), types),
      sensitivity(values.rows(), 1.0) {
  for (Index i = 0; i < size(); ++i) {
    features_used.push_back(static_cast<Index>(sum(measured.row(i))));
    const double energy = dot(values.row(i), values.row(i));
    status.push_back(features_used[i] < types              ? Status::too_few_features
                     : energy > 0 && std::isfinite(energy) ? Status::ok
                                                           : Status::no_signal);
  }
}

void Batch::weigh(const Design& design) {
  grams = design.grams(weights);
  crosses = design.crosses(entrywise_product(weights, values));
}

void fit_unweighted(Batch& batch, const Design& design, Total total) {
  batch.weights = batch.measured;
  batch.crosses = design.crosses(batch.values);
  batch.grams = Matrix(0, 0);
  const Index features = batch.values.columns();
  const Matrix shared = design.grams(Matrix(1, features, 1.0));
  const Indices partial =
      indices_where(batch.size(), [&](Index i) { return batch.features_used[i] < features; });
  const Matrix own = design.grams(batch.measured.pick_rows(partial));
  for (Index i = 0, next = 0; i < batch.size(); ++i) {
    batch.grams.append_row(batch.features_used[i] < features ? own.row(next++) : shared.row(0));
    if (!batch.is_usable(i)) continue;
    std::ranges::copy(solve(total, unpack(batch.grams.row(i)), batch.crosses.row(i)),
                      batch.coefficients.row(i).begin());
  }
}

Matrix leverages(const Batch& batch, const Design& design) {
  Matrix inverses(batch.size(), batch.grams.columns());
  for (Index i = 0; i < batch.size(); ++i) {
    if (batch.is_usable(i)) pack(invert_semidefinite(unpack(batch.grams.row(i))), inverses.row(i));
  }
  return entrywise_product(design.quadratic_forms(std::move(inverses)), batch.weights);
}

}  // namespace decant::fractions
