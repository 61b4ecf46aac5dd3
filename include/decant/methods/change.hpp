#pragma once

#include "decant/core/options.hpp"
#include "decant/core/source.hpp"
#include "decant/parallel/context.hpp"

/// Which types rose or fell against a baseline, even with more types than markers (DCQ, Altboum et
/// al. 2014).
namespace decant::change {

struct Options {
  double mixing = 0.05;
  double penalty = 0.2;
  double share = 0.5;
  Index repeats = 100;

  OptionTable table();
};

struct Problem {
  const Source& bulk;       ///< Features by samples.
  const Matrix& signature;  ///< Features by types.
  Names types;
  std::vector<Indices> baselines;  ///< Sets of samples.
  Indices baseline_of;             ///< Per sample, its set; -1 for none.
  bool is_rna = true;
  Index seed = 1;
};

/// Samples by types: the mean and the standard deviation over the subsets that had the type.
struct Result {
  Matrix change;
  Matrix spread;
};

/// Collective.
Result estimate(const Context& context, const Problem& problem, const Options& options = {});

/// The b that minimises b'Gb / 2 - b'c + lasso |b| + ridge |b|^2 / 2, with zeros outside `used`.
Vector elastic_net(const Matrix& gram, std::span<const double> cross, const Indices& used,
                   double lasso, double ridge);

}  // namespace decant::change
