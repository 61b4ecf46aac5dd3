#pragma once

#include "methods/networks/cohort.hpp"
#include "methods/networks/gene_batch.hpp"
#include "methods/networks/pair_store.hpp"

namespace decant::networks {

/// What a method finds for the cohort's fitted genes and its types.
struct Estimates {
  GeneFits genes;
  std::shared_ptr<PairStore> edges;
  std::vector<TypeSummary> types;  ///< Only the figures are set.
  std::shared_ptr<PairStore> differences;
  Names contrasts;
  Table samples;
  Vector noise;  ///< Empty if the method fits none.
};

/// The default: a test of every pair. Collective.
Estimates fit_tested(const Context& context, const Cohort& cohort, const Options& options);

/// CSNet (Su, Zhang and Zhao, JASA 2024). Collective.
Estimates fit_csnet(const Context& context, const Cohort& cohort, const Options& options);

}  // namespace decant::networks
