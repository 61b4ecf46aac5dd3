#include "decant/methods/fractions.hpp"

#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/text.hpp"
#include "decant/numerics/statistics.hpp"
#include "methods/fractions/evidence.hpp"
#include "methods/fractions/gls.hpp"
#include "methods/fractions/markers.hpp"
#include "methods/fractions/noise_weights.hpp"

namespace decant::fractions {
namespace {

constexpr Index most_types = 200;

/// A method, ready to fit any batch.
struct Estimator {
  Total total;
  std::function<void(Batch&)> fit;
};

Estimator prepare(const Context& context, const Problem& problem, const Options& options,
                  const Design& design) {
  const Total by_assay = problem.assay == Assay::rna ? Total::free : Total::one;
  if (options.method == "gls") {
    if (problem.covariances == nullptr) throw InputError("gls needs a reference with covariances.");
    return {by_assay, [gls = GeneralisedFit(design, *problem.covariances, by_assay)](Batch& batch) {
              gls.fit(batch);
            }};
  }
  if (options.method != "auto") {
    const Total total = options.method == "simplex" ? Total::one : Total::free;
    return {total, [&design, total](Batch& batch) { fit_unweighted(batch, design, total); }};
  }
  Vector factors = options.cohort_weights ? learn_noise_factors(context, problem, design)
                                          : Vector(problem.bulk.feature_count(), 1.0);
  return {by_assay, [&design, assay = problem.assay, factors = std::move(factors)](Batch& batch) {
            fit_noise_weighted(batch, design, assay, factors);
          }};
}

Result fit_samples(const Context& context, const Problem& problem, const Options& options) {
  const Index features = problem.signature.rows();
  const Index types = problem.signature.columns();
  const Design design(problem.signature.transposed());
  const Estimator estimator = prepare(context, problem, options, design);

  // Samples are read many at a time, and fitted few enough at a time to stay in cache.
  const Blocks blocks{problem.bulk.sample_count(), features <= 1 << 14 ? 128 : 16};
  const auto fit_block = [&](Index block) {
    const Matrix samples = problem.bulk.read_samples(blocks[block]).transposed();
    const Blocks batches{samples.rows(), 16};
    Matrix summaries;
    for (Index k = 0; k < batches.count(); ++k) {
      Batch batch(samples.part(batches[k], {0, features}), types);
      estimator.fit(batch);
      summaries.append_rows(summarise(batch, design, estimator.total));
    }
    return summaries;
  };
  return result_from(
      context.gather_rows(blocks.count(), summary_width(types), fit_block, "fitting samples"),
      types);
}

}  // namespace

OptionTable Options::table() {
  return {{"method", &method, "How to fit each sample; see docs/fractions.md.",
           one_of({"auto", "nnls", "simplex", "gls"})},
          {"cohort-weights", &cohort_weights,
           "With auto, learn from the cohort which features to trust. With "
           "false, a sample's result does not depend on the other samples."}};
}

const Names& status_names() {
  static const Names names{"ok", "not_converged", "no_signal", "too_few_features"};
  return names;
}

Result fit(const Context& context, const Problem& problem, const Options& options) {
  check_options(options);
  const Index features = problem.signature.rows();
  const Index types = problem.signature.columns();
  if (features != problem.bulk.feature_count()) {
    throw std::invalid_argument("bulk and signature must have the same features");
  }
  if (types < 1 || types > most_types) {
    throw InputError("the reference has {}; decant fits 1 to {}. Check that its columns are types.",
                     count_of(types, "type"), most_types);
  }
  if (features < types) {
    throw InputError(
        "bulk and reference share {}, too few for {}. Check the names, or give a --gene-map.",
        count_of(features, "feature"), count_of(types, "type"));
  }
  if (options.method != "auto") return fit_samples(context, problem, options);
  const Indices used = choose_features(context, problem, options.cohort_weights);

  return fit_samples(context,
                     {*pick_features(borrowed(problem.bulk), used),
                      problem.signature.pick_rows(used), problem.assay, problem.seed},
                     options);
}

std::vector<std::pair<Index, Index>> near_identical_types(const Matrix& signature) {
  // Each feature counts alike, as it does under the fit's weights.
  Matrix relative = signature;
  for (Index g = 0; g < relative.rows(); ++g) {
    const double level = sum(relative.row(g));
    if (level > 0) scale(relative.row(g), 1 / level);
  }
  const Matrix profiles = relative.transposed();
  std::vector<std::pair<Index, Index>> pairs;
  for (Index j = 0; j < profiles.rows(); ++j) {
    for (Index k = j + 1; k < profiles.rows(); ++k) {
      const auto a = profiles.row(j);
      const auto b = profiles.row(k);
      if (dot(a, b) > 0.9995 * std::sqrt(dot(a, a) * dot(b, b))) pairs.emplace_back(j, k);
    }
  }
  return pairs;
}

}  // namespace decant::fractions
