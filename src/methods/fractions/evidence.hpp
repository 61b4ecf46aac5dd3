#pragma once

#include "methods/fractions/batch.hpp"

namespace decant::fractions {

/// The evidence of a fitted batch about the first `types` predictors.
std::vector<Estimate> summarise(const Batch& batch, const Estimator& estimator, Index types);

}  // namespace decant::fractions
