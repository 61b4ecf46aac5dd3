#pragma once

#include <array>
#include <cmath>

#include "methods/fractions/batch.hpp"

namespace decant::fractions {

inline constexpr double tail_degrees = 6;  ///< Of the Student t.

/// A residual's square in deviations, as far as it speaks for an outlier. A few reads, each of size
/// `step`, give skewed residuals that do not. So only the `uncounted` share of the variance is held
/// to the Student t, unless the residual is many reads and many deviations.
inline double surprise(double residual, double variance, double step, double uncounted) {
  const double size = std::abs(residual);
  const double z2 = size * size / (variance + step * std::min(size, 2 * step));
  return z2 * std::max(uncounted, std::min(1.0, z2 * 0.03));
}

/// One sample's variance as background, counting noise and biological variation: a + b u + c u^2.
/// For RNA the level u is the fitted value m; for betas it is m (1 - m).
struct NoiseCurve {
  std::array<double, 3> terms{};
  double bend = 0;     ///< u = m (1 - bend m)
  double step = 0;     ///< The size of one read, if there are few enough to tell.
  double typical = 1;  ///< The median level.
  /// RNA residuals are taken between log(value + offset) and log(m + offset), so that twice too
  /// high is as wrong as half too low, except where counting noise rules.
  double offset = 0;

  double level(double fitted) const { return std::max(0.0, fitted * (1 - bend * fitted)); }
  double variance(double u) const { return terms[0] + u * (terms[1] + u * terms[2]); }
  /// Such residuals, in the values' own units.
  void residuals(std::span<const double> values, std::span<const double> fitted,
                 std::span<double> found) const;
};

/// What is known of the features before a sample is seen.
struct Weighting {
  Assay assay;
  Vector noise;     ///< Per feature: a factor on its variance.
  Vector emphasis;  ///< Per feature: a factor on its weight that does not speak of its variance.
  Matrix error;     ///< Predictors by features, or empty: the variance of each entry.
  bool holds_total = false;  ///< Whether the coefficients are expected to total about one.

  /// No feature differs from another.
  static Weighting even(Assay assay, Index features);
};

/// Least squares weighted by each feature's noise, which is learnt from that sample alone.
/// Student-t weights keep features that the reference gets wrong from steering the fit. The batch
/// is left with working values: the fit plus the curve's residuals.
std::vector<NoiseCurve> fit_noise_weighted(Batch& batch, const Design& design, Index types,
                                           const Weighting& weighting);

}  // namespace decant::fractions
