#pragma once

#include "decant/methods/fractions.hpp"

namespace decant::fractions {

/// The features to fit. A genome-wide reference is mostly features that barely differ between
/// types: they add precision if the reference matches the bulk, and outvote the markers if it does
/// not. So all are used only if the fit then agrees with that on the markers alone (Hausman's
/// test), which takes `use_cohort`. Collective.
Indices choose_features(const Context& context, const Problem& problem, bool use_cohort);

}  // namespace decant::fractions
