#pragma once

#include "decant/methods/fractions.hpp"

namespace decant::fractions {

/// Up to `most` of the cohort's samples, drawn by name, in blocks with a row per sample. Each block
/// is filled only on the rank that owns it. Collective.
std::vector<Matrix> draw_samples(const Context& context, const Problem& problem, Index most);

}  // namespace decant::fractions
