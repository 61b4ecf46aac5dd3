#pragma once

#include "decant/parallel/context.hpp"

namespace decant::networks {

/// Patterns over the samples that many genes' residuals share, as an unrecorded batch leaves. A
/// module of genes is no such pattern: it is strong in few genes. One per row, at unit variance.
///
/// `residuals(block)` gives the standardised residuals of some genes by `samples`. Collective.
Matrix find_hidden_factors(const Context& context, Index blocks,
                           const std::function<Matrix(Index)>& residuals, const Names& samples,
                           Index seed);

}  // namespace decant::networks
