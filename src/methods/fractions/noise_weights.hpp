#pragma once

#include "methods/fractions/batch.hpp"

namespace decant::fractions {

/// Least squares weighted by each feature's noise. A value's variance is a curve in its fitted
/// level, learnt from that sample alone, times the feature's entry in `factors`. Student-t weights
/// keep features that the reference gets wrong from steering the fit.
void fit_noise_weighted(Batch& batch, const Design& design, Assay assay, const Vector& factors);

/// How much noisier each feature is than its level suggests, from a draw of the cohort's samples.
/// All ones if the cohort is too small to tell. Collective.
Vector learn_noise_factors(const Context& context, const Problem& problem, const Design& design);

}  // namespace decant::fractions
