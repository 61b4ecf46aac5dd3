#pragma once

#include "methods/fractions/noise_weights.hpp"

namespace decant::fractions {

/// `auto` under one model.
class AutoFit {
 public:
  AutoFit(const Problem& problem, const Model& model);

  const Design& design() const { return design_; }
  /// Fits the batch, and returns each sample's noise curve.
  std::vector<NoiseCurve> fit(Batch& batch) const;
  /// The same, and also judges the misfit and the error that comes from the reference.
  void fit_and_judge(Batch& batch) const;

 private:
  Index types_;
  Design design_;
  Weighting weighting_;
  Vector inverse_gains_;
  Matrix error_;  ///< Predictors by features, or empty.
  double mismatch_;
};

}  // namespace decant::fractions
