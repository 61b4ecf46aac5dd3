#pragma once

#include "decant/methods/evidence.hpp"

/// One set of cell fractions from the RNA and the methylation of the same samples.
namespace decant::fuse {

struct Run {
  const fractions::Result& result;
  Indices rows;  ///< Per sample, its row in the result; -1 for none.
  Matrix sums;   ///< The run's types by the fused ones: 1 where the latter is part of the former.
};

struct Result {
  fractions::Result fused;  ///< Shares of cells.
  /// Per type: what a cell counts for in the RNA run. The geometric mean is one.
  Vector sizes;
  /// Of RNA and of methylation: the error in a fraction of one half, beyond what the run itself
  /// stated.
  Vector extra_errors;
  /// Per sample with both assays: the chance of so large a disagreement.
  Vector agreement;
};

/// Throws InputError if no sample has both. Collective.
Result combine(const Context& context, const Run& rna, const Run& methylation);

}  // namespace decant::fuse
