#pragma once

#include "methods/harp/relative_genes.hpp"

namespace decant::harp {

/// The markers of some training samples, in memory: for what all genes share.
class Markers {
 public:
  /// `floor` is as for `GeneLearner`.
  Markers(Matrix bulk, Assay assay, double floor);

  /// What brings each sample to the scale of its mix of the anchor.
  Vector sample_factors(const Matrix& anchor, const Matrix& mixes) const;
  /// The same without trust in the anchor: by the samples' totals. `totals` are the types' expected
  /// ones.
  Vector factors_by_totals(const Matrix& mixes, const Vector& totals) const;

  /// Moves `mix` to where the genes that agree best explain the mean sample, and returns by how
  /// much those differ from the anchor: for RNA on the log scale, for betas in tenths.
  double fit_mean_sample(const Matrix& anchor, const Vector& factors, Vector& mix) const;

  GeneLearner::Learnt learn(const Matrix& anchor, const Matrix& mixes, const Vector& factors,
                            double lambda) const;
  /// Per type, the factor by which its profile has changed as a whole.
  Vector type_changes(const GeneLearner::Learnt& learnt) const;

 private:
  Matrix values_;
  Matrix measured_;
  Assay assay_;
  double floor_;
};

/// The factors under which the measured fractions have this mean `mix`.
Vector matching_factors(const Matrix& fractions, const Vector& mix);

}  // namespace decant::harp
