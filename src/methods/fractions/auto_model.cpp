// What `auto` learns from a cohort. docs/fractions.md gives the reasons.
#include <cmath>

#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/methods/markers.hpp"
#include "decant/numerics/statistics.hpp"
#include "methods/fractions/auto_fit.hpp"
#include "methods/fractions/drawn_samples.hpp"
#include "methods/fractions/estimators.hpp"

namespace decant::fractions {
namespace {

constexpr Index markers_per_type = 80;
constexpr Index uncut_features_per_type = 200;
constexpr Index fewest_samples = 3;
constexpr double prior_samples = 8;

/// The drawn samples, fitted under one model. Each block is held by the rank that owns it.
class FittedDraw {
 public:
  FittedDraw(const Context& context, const DrawnSamples& drawn, const Problem& problem,
             const Model& model)
      : context_(context), drawn_(drawn), fit_(problem, model), blocks_(drawn.blocks()) {
    context.for_each(drawn.blocks(), [&](Index block) {
      Batch batch = drawn[block];
      std::vector<NoiseCurve> curves = fit_.fit(batch);
      Matrix fitted = fit_.design().fitted(batch.coefficients);
      blocks_[block].emplace(Block{std::move(batch), std::move(curves), std::move(fitted)});
    });
  }

  /// Per feature, under these gains: its pull on its own log gain, the squares of the samples'
  /// pulls, and the weight behind them.
  Matrix gain_sums(const Vector& log_gains) const {
    Vector gains = log_gains;
    for (double& gain : gains) gain = std::exp(gain);
    return sums([&](const Block& block, Index b, std::span<double> own) {
      Vector fitted(gains.size());
      Vector residuals(gains.size());
      for (const Index i : block.batch.usable()) {
        const NoiseCurve& curve = block.curves[i];
        std::ranges::transform(block.fitted.row(i), gains, fitted.begin(), std::multiplies{});
        curve.residuals(drawn_[b].values.row(i), fitted, residuals);
        for (Index g = 0; g < std::ssize(gains); ++g) {
          const double variance = curve.variance(fitted[g]);
          const double step = curve.step;
          const double odd =
              surprise(residuals[g], variance, step, 1 - step * fitted[g] / variance);
          const double slope =
              block.batch.measured(i, g) * fitted[g] / (variance * (1 + odd / tail_degrees));
          add(own, g, slope * residuals[g], slope * fitted[g]);
        }
      }
    });
  }

  /// Per feature: its standardised residuals, their squares and their number.
  Matrix residual_sums(const Vector& emphasis) const {
    return sums([&](const Block& block, Index, std::span<double> own) {
      const Batch& batch = block.batch;
      const Matrix leverage = leverages(batch, fit_.design());
      for (const Index i : batch.usable()) {
        for (Index g = 0; g < leverage.columns(); ++g) {
          const double residual = batch.values(i, g) - block.fitted(i, g);
          // A feature that pulls the fit toward itself would otherwise gain weight without end.
          add(own, g, std::sqrt(batch.weights(i, g) / emphasis[g]) * residual,
              batch.measured(i, g) * std::max(0.0, 1 - leverage(i, g)));
        }
      }
    });
  }

  /// The median sample's variance at its typical level.
  double typical_variance() const {
    const auto variances = [&](Index b) {
      Vector found;
      for (const Index i : held(b).batch.usable())
        found.push_back(held(b).curves[i].variance(held(b).curves[i].typical));
      return found;
    };
    return quantile(context_.gather(context_.map(drawn_.blocks(), variances)), 0.5);
  }

 private:
  struct Block {
    Batch batch;
    std::vector<NoiseCurve> curves;
    Matrix fitted;
  };

  const Block& held(Index block) const { return blocks_[block].value(); }

  static void add(std::span<double> own, Index g, double pull, double weight) {
    own[3 * g] += pull;
    own[3 * g + 1] += pull * pull;
    own[3 * g + 2] += weight;
  }

  template <class Work>
  Matrix sums(const Work& work) const {
    const Index features = fit_.design().predictors().columns();
    return {features, 3, context_.sum(drawn_.blocks(), 3 * features, [&](Index b, auto own) {
              work(held(b), b, own);
            })};
  }

  const Context& context_;
  const DrawnSamples& drawn_;
  AutoFit fit_;
  std::vector<std::optional<Block>> blocks_;
};

/// Sets each gene's gain, shrunk by its uncertainty, and the mismatch. Returns whether the gains
/// are small beside a gene's variation between samples. The fractions stay as fitted: free to move,
/// they could trade with the gains.
bool learn_gains(const FittedDraw& draw, Index samples, Model& model) {
  Vector logs(model.values.rows());
  Matrix sums;
  for (int round = 0; round < 6; ++round) {
    sums = draw.gain_sums(logs);
    for (Index g = 0; g < sums.rows(); ++g) {
      if (sums(g, 2) > 0) logs[g] += std::clamp(sums(g, 0) / sums(g, 2), -1.0, 1.5);
    }
  }
  const auto count = static_cast<double>(samples);
  const Vector weights = sums.column(2);
  Vector errors(logs.size());
  double squares = 0;
  double usual_squares = 0;  // a few wild genes are corrected, and say nothing of the others
  const double wild = std::pow(3 * robust_deviation(logs), 2);
  for (Index g = 0; g < sums.rows(); ++g) {
    usual_squares += weights[g] * std::min(logs[g] * logs[g], wild);
    if (!(weights[g] > 1e-100)) continue;
    errors[g] = sums(g, 1) / (weights[g] * weights[g]) * count / (count - 1);
    squares += weights[g] * logs[g] * logs[g];
  }
  const double noise = dot(weights, errors) / sum(weights);
  const double spread = squares / sum(weights) - noise;
  model.mismatch = std::max(0.0, usual_squares / sum(weights) - noise);
  for (Index g = 0; g < sums.rows() && spread > 0; ++g)
    model.values(g, Model::gain) = std::exp(logs[g] * spread / (spread + errors[g]));
  return !(spread > noise * count / 10 + 1e-12);
}

/// Updates each feature's noise factor. Returns the share of the residuals that is steady.
double learn_noise(const FittedDraw& draw, Model& model) {
  const Matrix sums = draw.residual_sums(model.values.column(Model::emphasis));
  Vector offsets(sums.rows());
  Vector factors = model.values.column(Model::noise);
  double excess = 0;
  for (Index g = 0; g < sums.rows(); ++g) {
    const double count = std::max(1.0, sums(g, 2));
    const double steady = std::min(sums(g, 1), sums(g, 0) * sums(g, 0) / count);
    offsets[g] = factors[g] * steady / count;
    excess += steady - (sums(g, 1) - steady) / std::max(1.0, count - 1);
    factors[g] =
        (factors[g] * (sums(g, 1) - steady) + prior_samples) / (sums(g, 2) + prior_samples);
  }
  // A feature's steady offset from the reference is shared out among all features. Held against
  // the feature itself, it would reward whichever ones agree with a fit that is already wrong.
  const double shared = mean(offsets);
  for (Index g = 0; g < sums.rows(); ++g) model.values(g, Model::noise) = factors[g] + shared;
  return std::max(0.0, excess / (sum(sums.column(1)) + 1e-300));
}

void set_emphasis(Model& model, Vector emphasis) {
  const double usual = mean(emphasis);
  for (Index g = 0; g < model.values.rows(); ++g)
    model.values(g, Model::emphasis) = usual > 0 ? emphasis[g] / usual + 1e-3 : 1;
}

/// The model that one sample gets: it relies on the features that a mismatch disturbs least.
Model cautious_model(const Problem& problem, bool has_unknown) {
  const Matrix& signature = problem.signature;
  const Index types = signature.columns();
  if (types < 2) return plain_model(all_indices(signature.rows()));
  const bool is_cut = signature.rows() > uncut_features_per_type * types;
  Model model =
      plain_model(is_cut ? markers::united(markers::best(markers::scores(signature, problem.assay),
                                                         markers_per_type))
                         : all_indices(signature.rows()));
  if (problem.assay == Assay::rna) {
    set_emphasis(model, pick(markers::specificity(signature), model.features));
    if (signature.rows() > 5 * types && !has_unknown) model.background = mean(signature.values());
  }
  return model;
}

/// Training has already corrected the platform, so only the features' noise is left to weigh.
Model trained_model(const Context& context, const Problem& whole, const Indices& features,
                    bool use_cohort) {
  Model model = plain_model(features);
  model.mismatch = 0;
  const Subproblem problem(whole, features);
  for (Index g = 0; g < std::ssize(problem->noise); ++g)
    model.values(g, Model::noise) = problem->noise[g];
  if (!whole.noise.empty() || !use_cohort) return model;
  const DrawnSamples drawn(context, *problem);
  learn_noise({context, drawn, *problem, model}, model);
  return model;
}

Model calibrate_rna(const Context& context, const Problem& whole, const Problem& problem,
                    const DrawnSamples& drawn, Model model) {
  const auto matches = [&](const DrawnSamples& samples, const Problem& own, Model& tried) {
    return learn_gains({context, samples, own, tried}, samples.count(), tried);
  };
  const auto with_noise = [&](const DrawnSamples& samples, const Problem& own, Model chosen) {
    for (int round = 0; round < 2; ++round) learn_noise({context, samples, own, chosen}, chosen);
    return chosen;
  };
  if (!matches(drawn, problem, model)) {
    log::notice("the reference is off by a factor of {:.2f} in a typical gene; corrected {}",
                std::exp(std::sqrt(model.mismatch)), count_of(model.values.rows(), "gene"));
    set_emphasis(model, Vector(model.values.rows(), 1.0));
    return with_noise(drawn, problem, std::move(model));
  }
  Model plain = plain_model(model.features);
  plain.mismatch = 0;
  if (model.values.rows() < whole.signature.rows()) {
    const DrawnSamples wider(context, whole);
    Model all = plain_model(all_indices(whole.signature.rows()));
    if (Model tried = all; matches(wider, whole, tried)) {
      log::notice("the reference matches the cohort; all genes count, by their noise");
      all.mismatch = 0;
      return with_noise(wider, whole, std::move(all));
    }
  }
  log::notice("the reference matches the cohort in {}, which count by their noise",
              count_of(model.values.rows(), "gene"));
  return with_noise(drawn, problem, std::move(plain));
}

/// Betas get a background only if that explains much: it is hard to tell from an even mix.
double choose_background(const Context& context, const Problem& problem, const DrawnSamples& drawn,
                         Model model) {
  if (problem.signature.rows() <= 5 * problem.signature.columns()) return 0;
  double best = 0;
  double lowest = 0.6 * FittedDraw(context, drawn, problem, model).typical_variance();
  for (const double level : {1.0, -1.0}) {
    model.background = level;
    const double variance = FittedDraw(context, drawn, problem, model).typical_variance();
    if (variance < lowest && lowest > 1e-12) std::tie(best, lowest) = std::pair(level, variance);
  }
  if (best != 0) log::notice("the betas are shifted against the reference; fitting an offset");
  return best;
}

}  // namespace

Model learn_auto(const Context& context, const Problem& whole, const Options& options) {
  Model model = cautious_model(whole, options.unknown);
  if (whole.is_trained)
    return trained_model(context, whole, model.features, options.cohort_weights);
  if (model.values.rows() < whole.signature.rows())
    log::info("starting from the {} most type-specific features", model.features.size());
  if (!options.cohort_weights) return model;
  const Subproblem problem(whole, model.features);
  const DrawnSamples drawn(context, *problem);
  if (whole.assay == Assay::methylation && drawn.count() > 0 && !options.unknown)
    model.background = choose_background(context, *problem, drawn, model);
  if (drawn.count() < fewest_samples) return model;
  if (whole.assay == Assay::rna)
    return calibrate_rna(context, whole, *problem, drawn, std::move(model));
  for (int round = 0; round < 2; ++round) {
    const FittedDraw draw(context, drawn, *problem, model);
    const double steady = learn_noise(draw, model);
    if (round == 0) model.mismatch = steady * draw.typical_variance();
  }
  return model;
}

}  // namespace decant::fractions
