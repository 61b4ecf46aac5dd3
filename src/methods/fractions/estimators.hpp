#pragma once

#include "methods/fractions/batch.hpp"

/// Each estimator takes a problem on the model's features, with any unknown type as a last column.
namespace decant::fractions {

/// All features, as the reference gives them.
Model plain_model(Indices features);

/// The profile of what the reference lacks. Collective.
Vector learn_unknown(const Context& context, const Problem& problem, bool use_cohort);

/// Collective.
Model learn_auto(const Context& context, const Problem& whole, const Options& options);
Estimator auto_estimator(const Problem& problem, const Model& model);

/// Collective.
Model learn_poisson(const Context& context, const Problem& problem, bool use_cohort);
Estimator poisson_estimator(const Problem& problem, const Model& model);

Estimator music_estimator(const Problem& problem);
Estimator dwls_estimator(const Problem& problem);
Estimator huber_estimator(const Problem& problem);
Estimator svr_estimator(const Problem& problem);

/// The model's predictors: the types and any background, times each feature's gain.
Design design_under(const Matrix& signature, const Model& model);

/// Leaves the evidence of coefficients that were fitted with each sample's residuals cut at its
/// limit.
void leave_huber_evidence(Batch& batch, const Design& design, const Vector& limits);

}  // namespace decant::fractions
