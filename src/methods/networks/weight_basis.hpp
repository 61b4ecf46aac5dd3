#pragma once

#include "methods/networks/pair_regression.hpp"

namespace decant::networks {

/// The smallest basis under which pairs of genes that it was not learnt from keep their estimates
/// and standard errors. `weights` holds a draw of genes by samples. Collective.
WeightBasis learn_weight_basis(const Context& context, const Matrix& squares, const Matrix& weights,
                               Index seed);

/// Per type, how the shape of two genes' residuals carries over to the z-score of their pair. A
/// type that few samples are rich in averages over few products, so its tails stay heavy.
struct TailFactors {
  Vector skew;
  Vector kurtosis;
};
TailFactors find_tail_factors(const Matrix& squares, const Matrix& weights);

}  // namespace decant::networks
