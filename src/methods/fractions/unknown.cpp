#include <cmath>

#include "decant/numerics/constrained.hpp"
#include "methods/fractions/drawn_samples.hpp"
#include "methods/fractions/estimators.hpp"
#include "methods/fractions/noise_weights.hpp"

namespace decant::fractions {
namespace {

constexpr Index fewest_samples = 8;
constexpr int rounds = 10;

/// Per feature, the weighted sums for regressing its values on the known types' part of the fit,
/// whose slope is a platform effect, and on the unknown type's coefficient.
enum Sum { known_known, known_share, share_share, known_value, share_value, sum_count };

void add_sums(Batch batch, const Design& design, const Design& known, Assay assay,
              std::span<double> sums) {
  const Matrix observed = batch.values;
  const Index features = observed.columns();
  const auto curves =
      fit_noise_weighted(batch, design, design.size(), Weighting::even(assay, features));
  const Matrix fitted = design.fitted(batch.coefficients);
  const Matrix parts = known.fitted(batch.coefficients.part({0, batch.size()}, {0, known.size()}));
  for (const Index i : batch.usable()) {
    const double share = batch.coefficients(i, known.size());
    for (Index g = 0; g < features; ++g) {
      // No outlier weights here: the unknown type's own markers are the outliers.
      const double value = observed(i, g);
      const double part = parts(i, g);
      const double level = curves[i].level((fitted(i, g) + value) / 2);
      add_scaled(sums.subspan(g * sum_count, sum_count),
                 std::array{part * part, part * share, share * share, part * value, share * value},
                 batch.measured(i, g) / curves[i].variance(level));
    }
  }
}

/// Follows how each feature moves with the unknown share across the cohort. Collective.
Vector refine(const Context& context, const Problem& problem, const DrawnSamples& drawn,
              const Vector& start) {
  const Index features = problem.signature.rows();
  const bool is_rna = problem.assay == Assay::rna;
  const Design known = design_of(problem.signature);
  const double usual = quantile(start, 0.5) + 1e-3 * mean(problem.signature.values());
  // A steady excess could be a platform effect or the unknown type. Unless the share varies, these
  // priors give it to the platform.
  const double gain_precision = is_rna ? 1 : 1e4;
  Vector profile = start;
  Vector gains(features, 1.0);
  // Pure noise has a leading direction too, of about this size.
  const double by_chance = std::pow(std::sqrt(features) + std::sqrt(drawn.count()), 2);
  for (int round = 0; round < rounds; ++round) {
    double evidence = 0;
    Matrix predictors = known.predictors();
    predictors.append_row(profile);
    multiply_rows(predictors, gains);
    const Design design(std::move(predictors));
    const Matrix sums(features, sum_count,
                      context.sum(drawn.blocks(), features * sum_count, [&](Index block, auto own) {
                        add_sums(drawn[block], design, known, problem.assay, own);
                      }));
    for (Index g = 0; g < features; ++g) {
      const auto row = sums.row(g);
      const double precision = std::pow(is_rna ? gains[g] * (profile[g] + usual) : 0.3, -2);
      // The profile is held to its start as this platform would see it.
      const double between = row[known_share] - precision * start[g];
      const Vector found = nonnegative_least_squares(
          {2,
           2,
           {row[known_known] + gain_precision + precision * start[g] * start[g], between, between,
            row[share_share] + precision}},
          std::array{row[known_value] + gain_precision, row[share_value]});
      gains[g] = std::max(found[0], 0.05);
      profile[g] = is_rna ? found[1] / gains[g] : std::min(1.0, found[1]);
      evidence +=
          std::pow(found[1] - gains[g] * start[g], 2) *
          (row[share_share] - row[known_share] * row[known_share] / (row[known_known] + 1e-300));
    }
    // The first round only learns the platform's share of the residuals.
    if (round == 1 && evidence < 2 * by_chance) return start;
  }
  return profile;
}

}  // namespace

// Adding known profiles to the unknown one changes no fit, so the data alone cannot fix its share.
// The start does: in each feature, it is taken to be like the median known type.
Vector learn_unknown(const Context& context, const Problem& problem, bool use_cohort) {
  const Matrix& signature = problem.signature;
  Vector profile;
  for (Index g = 0; g < signature.rows(); ++g) {
    const auto row = signature.row(g);
    // The median of two types is their even mix, which no fit could tell from them.
    profile.push_back(row.size() == 2 ? std::ranges::min(row) : quantile(to_vector(row), 0.5));
  }
  if (use_cohort) {
    const DrawnSamples drawn(context, problem);
    if (drawn.count() >= fewest_samples) profile = refine(context, problem, drawn, profile);
  }
  // One unit of it holds as much RNA as one of the average known type.
  if (const double total = sum(profile); problem.assay == Assay::rna && total > 0)
    scale(profile, sum(signature.values()) / (total * static_cast<double>(signature.columns())));
  return profile;
}

}  // namespace decant::fractions
