#pragma once

#include "decant/methods/networks.hpp"

namespace decant::networks {

/// A problem cut down to the samples, types and genes that can be fitted.
struct Cohort {
  SourcePtr bulk;  ///< All genes, by the usable samples.
  Assay assay = Assay::rna;
  Index seed = 1;
  /// Types by samples. The first `types.size()` have networks; a further row pools the rest.
  Matrix fractions;
  Names types;
  Matrix covariates;  ///< Standardised.
  Indices groups;
  Vector sizes;  ///< Each sample's level beside the others': a first guess at its scale.

  Indices usable;  ///< The genes that vary enough to be fitted.
  Indices chosen;  ///< The genes of the result.
  Indices fitted;  ///< The positions in `chosen` of those that are usable.
  std::vector<TypeSummary> summaries;

  /// The genes that enter the network.
  SourcePtr network_genes() const { return pick_features(bulk, pick(chosen, fitted)); }
};

/// Collective.
Cohort screen(const Context& context, const Problem& problem, const Options& options);

/// Sets `fractions`, `types` and `summaries`. With `as_given`, only absent types are set aside.
void choose_types(Cohort& cohort, const Table& fractions, bool as_given);

/// Throws InputError, with their names, if some rows of `fractions` cannot be told apart.
void check_distinct(const Matrix& fractions, const Names& types);

}  // namespace decant::networks
