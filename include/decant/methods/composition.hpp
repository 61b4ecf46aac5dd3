#pragma once

#include "decant/core/sparse.hpp"
#include "decant/methods/evidence.hpp"

/// What composition goes with: a regression of its log-ratios that knows each sample's uncertainty.
namespace decant::composition {

struct Problem {
  const fractions::Result& evidence;
  /// Terms by samples, named. The first `tested` are reported. A sample with a missing one is left
  /// out.
  Table terms;
  Index tested = 1;
  Labelling subjects;  ///< Per sample; empty if each has its own.
};

struct Result {
  /// A row per tested term and type: those two, then the effect, its standard error, p and q, and
  /// the change in percentage points. The effect is in log2 against the types that do not change.
  Matrix effects;
  /// A row per pair of types: those two, then the variance of their log-ratio, and their
  /// proportionality from -1 to 1, both beyond what the terms and the samples' noise explain.
  Matrix pairs;
  Index samples = 0;
};

/// Throws InputError, naming the terms, if some are confounded. Collective.
Result regress(const Context& context, const Problem& problem);

}  // namespace decant::composition
