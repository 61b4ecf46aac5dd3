#pragma once

#include "decant/parallel/context.hpp"
#include "methods/networks/cohort.hpp"
#include "methods/networks/gene_batch.hpp"

namespace decant::networks {

/// What two halves of the genes say about each sample: a column of `Bilinear` terms per sample.
using Halves = std::array<Matrix, 2>;

/// How far the genes may move a sample from what was given.
struct Freedom {
  bool scale = false;
  double fraction_error = 0;  ///< Relative.
};

/// The freedom under which one half of the genes predicts the other best. Exact fractions, and
/// libraries of one size, so stay as they are. Collective.
Freedom choose_freedom(const Context& context, const Cohort& cohort, const Samples& samples,
                       const Halves& halves, Freedom last);

/// Moves each sample's scale, fractions and hidden factors to a draw from their posterior. The
/// best fit would pull all residuals the same way, and so correlate them; a draw does not.
/// Collective.
void update_samples(const Context& context, const Cohort& cohort, const Halves& halves,
                    Freedom freedom, Samples& samples);

}  // namespace decant::networks
