#pragma once

#include "decant/methods/fractions.hpp"
#include "support/support.hpp"

namespace decant::test {

SourcePtr source(const Matrix& values);

/// A cohort with its truth.
struct Mixtures {
  Matrix signature;
  Matrix truth;
  Matrix bulk;
  Assay assay = Assay::rna;

  fractions::Result fit(const fractions::Options& options, const Context& context = world()) const;
  /// The root mean square error, and the share of intervals that hold the truth.
  double error(const fractions::Result& result) const;
  double coverage(const fractions::Result& result) const;
};

/// Uniform on the simplex.
Matrix random_fractions(Index samples, Index types, Index seed);

/// Poisson counts around a rate with a log standard deviation of 0.2.
Matrix draw_counts(const Matrix& signature, const Matrix& truth, Index seed);

/// Half of the genes mark a type.
Mixtures counts(Index genes, Index types, Index samples, Index seed = 1);

}  // namespace decant::test
