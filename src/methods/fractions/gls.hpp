#pragma once

#include "methods/fractions/batch.hpp"

namespace decant::fractions {

/// Generalised least squares under one covariance for all samples: that of an even mix.
class GeneralisedFit {
 public:
  GeneralisedFit(const Design& design, const Covariances& covariances, Total total);

  void fit(Batch& batch) const;

 private:
  /// What follows from a set of measured features.
  struct Solved {
    Matrix projector;  ///< The signature's rows times the inverse covariance.
    Matrix gram;
    /// The covariance of the projected values, from each type and then from the noise.
    std::vector<Matrix> spreads;
  };

  Solved solve_for(std::span<const double> measured) const;
  /// Each row of `vectors` times the covariance under these squared fractions and this much noise.
  Matrix apply(const Matrix& vectors, const Vector& squares, double noise) const;

  const Design& design_;
  const Covariances& covariances_;
  Total total_;
  Vector even_squares_;
  Matrix variances_;  ///< Types by features.
  Vector diagonal_;
  Solved complete_;
};

}  // namespace decant::fractions
