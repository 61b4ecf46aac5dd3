#pragma once

#include "decant/methods/evidence.hpp"

/// One answer from several fits of the same samples.
namespace decant::ensemble {

struct Run {
  const fractions::Result& result;  ///< All runs have the same types in the same order.
  Indices rows;                     ///< Per sample, its row in the result; -1 for none.
};

struct Result {
  fractions::Result consensus;
  Matrix weights;  ///< Runs by types; each column totals one.
};

/// A robust mean, type by type, in which a run counts by its agreement with the rest. The runs saw
/// the same data, so their errors are averaged, and widened by their disagreement. Collective.
Result combine(const Context& context, const std::vector<Run>& runs);

}  // namespace decant::ensemble
