#pragma once

#include "decant/methods/trees.hpp"

/// The arithmetic of one split. "Masses" are the children's fractions of the whole sample, and then
/// that of all other branches; "shares" are the children's fractions of their parent.
namespace decant::trees {

using fractions::Estimate;

Estimate masses_of(const Estimate& leaves, const Matrix& split);

/// Moves the masses as if those in `range` had been measured to total `total`, with this variance.
void pull(Estimate& masses, Range range, double total, double variance);

/// The variance of the total of the masses in `range`.
double variance_of(const Matrix& covariance, Range range);

/// If the parent has next to no `mass`, the shares are even and as uncertain as can be.
Estimate shares_of(const Estimate& masses, double mass);

/// The cohort's split, from the shares of some samples.
void learn_prior(const std::vector<Estimate>& shares, Split& split);

/// Draws the shares toward the cohort's by their own uncertainty.
Estimate shrunken(Estimate shares, const Split& split);

}  // namespace decant::trees
