#include "methods/fractions/noise_weights.hpp"

#include <array>
#include <cmath>

#include "decant/core/vectorised.hpp"
#include "decant/numerics/constrained.hpp"
#include "decant/numerics/dense.hpp"
#include "methods/fractions/drawn_samples.hpp"

namespace decant::fractions {
namespace {

constexpr double tail_degrees = 4;  // of the Student t
constexpr int most_rounds = 100;
constexpr double settled = 0.01;  // squared length of a step, in standard errors

/// Variance as background, counting noise and biological variation: a + b u + c u^2. For RNA the
/// level u is the fitted value m; for betas it is m (1 - m).
struct NoiseCurve {
  std::array<double, 3> terms;
  double bend;  ///< u = m (1 - bend m)

  double level(double fitted) const { return std::max(0.0, fitted * (1 - bend * fitted)); }
  double variance(double u) const { return terms[0] + u * (terms[1] + u * terms[2]); }
};

struct Sample {
  std::span<const double> values;
  std::span<const double> measured;
  std::span<const double> fitted;
  std::span<const double> precisions;  ///< One over each feature's factor.
};

/// One scoring step for the curve's terms, under the t law.
DECANT_VECTORISED std::array<double, 3> refit_terms(const Sample& sample, const NoiseCurve curve,
                                                    double tail_weight) {
  double w0 = 0;
  double w1 = 0;
  double w2 = 0;
  double w3 = 0;
  double w4 = 0;
  double s0 = 0;
  double s1 = 0;
  double s2 = 0;
#pragma omp simd reduction(+ : w0, w1, w2, w3, w4, s0, s1, s2)
  for (size_t g = 0; g < sample.values.size(); ++g) {
    const double u = curve.level(sample.fitted[g]);
    const double inverse = sample.measured[g] / curve.variance(u);
    const double residual = sample.values[g] - sample.fitted[g];
    const double z2 = residual * residual * sample.precisions[g] * inverse;
    const double response = inverse * z2 * (1 + tail_weight) / (1 + tail_weight * z2);
    const double w = inverse * inverse;
    w0 += w;
    w1 += w * u;
    w2 += w * u * u;
    w3 += w * u * u * u;
    w4 += w * u * u * u * u;
    s0 += response;
    s1 += response * u;
    s2 += response * u * u;
  }
  const Vector terms = nonnegative_least_squares({3, 3, {w0, w1, w2, w1, w2, w3, w2, w3, w4}},
                                                 std::array{s0, s1, s2});
  return {terms[0], terms[1], terms[2]};
}

/// Returns the fit's sensitivity.
DECANT_VECTORISED double set_weights(const Sample& sample, const NoiseCurve curve,
                                     double tail_weight, std::span<double> weights) {
  double kept = 0;
  double slope = 0;
#pragma omp simd reduction(+ : kept, slope)
  for (size_t g = 0; g < weights.size(); ++g) {
    const double inverse = sample.precisions[g] / curve.variance(curve.level(sample.fitted[g]));
    const double residual = sample.values[g] - sample.fitted[g];
    const double share = sample.measured[g] / (1 + tail_weight * residual * residual * inverse);
    weights[g] = inverse * share * (1 + tail_weight);
    kept += share;
    slope += share * (2 * share - 1);
  }
  return slope / kept;
}

double median_level(const Sample& sample, const NoiseCurve& curve) {
  const size_t stride = sample.fitted.size() / 256 + 1;
  Vector levels;
  for (size_t g = 0; g < sample.fitted.size(); g += stride) {
    if (const double u = curve.level(sample.fitted[g]); u > 0) levels.push_back(u);
  }
  return levels.empty() ? 1 : quantile(std::move(levels), 0.5);
}

class NoiseWeightedFit {
 public:
  NoiseWeightedFit(Batch& batch, const Design& design, Assay assay, const Vector& factors)
      : batch_(batch),
        design_(design),
        total_(assay == Assay::rna ? Total::free : Total::one),
        curves_(batch.size(), {{}, assay == Assay::rna ? 0.0 : 1.0}),
        typical_(batch.size()),
        active_(indices_where(batch.size(), [&](Index i) { return batch.is_usable(i); })) {
    for (const double factor : factors) precisions_.push_back(1 / factor);
    batch.weights = batch.measured;
  }

  void run() {
    start_from_even_mix();
    for (int round = 0; round < most_rounds && !active_.empty(); ++round) {
      const Matrix fitted = design_.fitted(batch_.coefficients);
      for (const Index i : active_) {
        reweigh(i, {batch_.values.row(i), batch_.measured.row(i), fitted.row(i), precisions_},
                round);
      }
      batch_.weigh(design_);
      std::erase_if(active_, [&](Index i) { return step(i, round) < settled && round > 1; });
    }
    for (const Index i : active_) batch_.status[i] = Status::not_converged;
    if (batch_.grams.rows() == 0) batch_.weigh(design_);
  }

 private:
  void start_from_even_mix() {
    const Matrix reach = design_.crosses(batch_.measured);
    for (const Index i : active_) {
      const double share = total_ == Total::one ? 1 / static_cast<double>(design_.size())
                                                : sum(batch_.values.row(i)) / sum(reach.row(i));
      std::ranges::fill(batch_.coefficients.row(i), std::isfinite(share) ? share : 0);
    }
  }

  void reweigh(Index i, const Sample& sample, int round) {
    NoiseCurve& curve = curves_[i];
    // Until there are residuals to judge by, the curve is halfway between its two usual shapes.
    const double tail_weight = round == 0 ? 0 : 1 / tail_degrees;
    if (round == 0) {
      typical_[i] = median_level(sample, curve);
      curve.terms = {0.1 * typical_[i] * typical_[i], typical_[i], 1};
    } else {
      if (round == 1) refit(i, sample, 0);
      refit(i, sample, tail_weight);
    }
    batch_.sensitivity[i] = set_weights(sample, curve, tail_weight, batch_.weights.row(i));
  }

  void refit(Index i, const Sample& sample, double tail_weight) {
    NoiseCurve& curve = curves_[i];
    const double typical = typical_[i];
    curve.terms = refit_terms(sample, curve, tail_weight);
    // No feature is trusted more than one at a tenth of the typical level, even in a perfect fit.
    const double floor = curve.variance(typical / 10) - curve.terms[0] + 1e-16 * typical * typical;
    curve.terms[0] = std::max(curve.terms[0], floor);
  }

  /// Returns the step's squared length.
  double step(Index i, int round) {
    const Matrix gram = unpack(batch_.grams.row(i));
    Vector change = solve(total_, gram, batch_.crosses.row(i));
    const std::span<double> coefficients = batch_.coefficients.row(i);
    const double damping = round < 10 ? 1 : 0.5;  // weights that follow the fit can swing
    for (Index j = 0; j < design_.size(); ++j) {
      change[j] -= coefficients[j];
      coefficients[j] += damping * change[j];
    }
    return dot(change, times(gram, change));
  }

  Batch& batch_;
  const Design& design_;
  Total total_;
  Vector precisions_;
  std::vector<NoiseCurve> curves_;
  Vector typical_;
  Indices active_;
};

/// Adds three sums per feature: its standardised residuals, their squares and their number.
void add_residuals(const Batch& batch, const Design& design, std::span<double> sums) {
  const Matrix fitted = design.fitted(batch.coefficients);
  const Matrix leverage = leverages(batch, design);
  for (Index i = 0; i < batch.size(); ++i) {
    if (!batch.is_usable(i)) continue;
    for (Index g = 0; g < fitted.columns(); ++g) {
      const double z = std::sqrt(batch.weights(i, g)) * (batch.values(i, g) - fitted(i, g));
      sums[3 * g] += z;
      sums[3 * g + 1] += z * z;
      // A feature that pulls the fit toward itself would otherwise gain weight without end.
      sums[3 * g + 2] += batch.measured(i, g) * std::max(0.0, 1 - leverage(i, g));
    }
  }
}

}  // namespace

void fit_noise_weighted(Batch& batch, const Design& design, Assay assay, const Vector& factors) {
  NoiseWeightedFit(batch, design, assay, factors).run();
}

Vector learn_noise_factors(const Context& context, const Problem& problem, const Design& design) {
  constexpr Index fewest_samples = 20;
  constexpr Index most_samples = 192;
  constexpr double prior_samples = 8;
  const Index features = problem.bulk.feature_count();
  Vector factors(features, 1.0);
  if (problem.bulk.sample_count() < fewest_samples) return factors;

  const std::vector<Matrix> held = draw_samples(context, problem, most_samples);
  for (int round = 0; round < 3; ++round) {
    const Vector sums = context.sum(std::ssize(held), 3 * features, [&](Index block, auto own) {
      Batch batch(held[block], design.size());
      fit_noise_weighted(batch, design, problem.assay, factors);
      add_residuals(batch, design, own);
    });
    // A feature's steady offset from the reference is shared out among all features. Held against
    // the feature itself, it would reward whichever ones agree with a fit that is already wrong.
    Vector offsets(features);
    for (Index g = 0; g < features; ++g) {
      const auto [total, squares, count] = std::tie(sums[3 * g], sums[3 * g + 1], sums[3 * g + 2]);
      const double steady = std::min(squares, total * total / std::max(1.0, count));
      offsets[g] = factors[g] * steady / std::max(1.0, count);
      factors[g] = (factors[g] * (squares - steady) + prior_samples) / (count + prior_samples);
    }
    for (const double shared = mean(offsets); double& factor : factors) factor += shared;
  }
  return factors;
}

}  // namespace decant::fractions
