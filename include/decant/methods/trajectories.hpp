#pragma once

#include <optional>

#include "decant/core/sparse.hpp"
#include "decant/methods/evidence.hpp"

/// How each subject's composition moves in time: a curve per group, an offset per subject, a random
/// walk and a part that belongs to the visit alone, all on log-ratios.
namespace decant::trajectories {

struct Problem {
  const fractions::Result& evidence;
  /// Per sample. One without a subject, a group or a time keeps its own estimate.
  Labelling subjects;
  Labelling groups;
  Vector times;
  std::optional<double> period;
  Vector wanted_times;  ///< At which to predict every subject.
};

struct Result {
  fractions::Result smoothed;
  /// A row per group, time and type: those three, then the typical fraction and its 95% band.
  Matrix curves;
  /// Types by three: the chance, if the fraction did not change with time, or did not differ
  /// between groups, or did not change differently in them, of such curves. Missing if there is no
  /// such test.
  Matrix chances;
  /// Each wanted time, and each failed visit: its subject and time, and the predicted fractions.
  Matrix predicted_at;
  fractions::Result predicted;
};

/// Collective.
Result smooth(const Context& context, const Problem& problem);

}  // namespace decant::trajectories
