#include "decant/methods/change.hpp"

#include <cmath>

#include "decant/core/random.hpp"
#include "decant/linalg/products.hpp"
#include "decant/numerics/dense.hpp"

namespace decant::change {
namespace {

class Estimator {
 public:
  Estimator(const Problem& problem, const Options& options)
      : problem_(problem), options_(options), profiles_(problem.signature.transposed()) {
    const Index features = profiles_.columns();
    const Index types = profiles_.rows();
    // Relative changes make each gene count alike, and cancel its platform effect.
    Vector levels(features, 1.0);
    const double floor = 0.01 * mean(profiles_.values());
    for (Index g = 0; g < features && problem.is_rna; ++g)
      levels[g] = 1 / (mean(problem.signature.row(g)) + floor);
    multiply_rows(profiles_, levels);
    for (Index j = 0; j < types; ++j) {
      for (const double centre = mean(profiles_.row(j)); double& value : profiles_.row(j))
        value -= centre;
      const double deviation =
          std::sqrt(dot(profiles_.row(j), profiles_.row(j)) / static_cast<double>(features));
      scale(profiles_.row(j),
            inverse_deviations_.emplace_back(deviation > 1e-12 ? 1 / deviation : 0));
    }
    gram_ = row_products(profiles_, profiles_);
    scale(gram_.values(), 1 / static_cast<double>(features));
    // Each round deals all types out, so that each is fitted equally often.
    const auto size = std::max<Index>(std::min<Index>(types, 2),
                                      std::lround(options.share * static_cast<double>(types)));
    for (Index round = 0; std::ssize(subsets_) < options.repeats; ++round) {
      Vector keys;
      for (const std::string& type : problem.types)
        keys.push_back(Random(problem.seed + round, "subsets", type).uniform());
      const Indices order = descending_order(keys);
      for (Index first = 0; first < types; first += size) {
        const auto start = order.begin() + std::min(first, types - size);
        subsets_.emplace_back(start, start + size);
      }
    }
  }

  /// The changes, and then their spreads.
  Vector estimate(std::span<const double> sample, std::span<const double> baseline) const {
    const Index types = gram_.rows();
    const Vector differences = differences_of(sample, baseline);
    if (differences.empty()) return {Vector(2 * types, missing)};
    const auto count = static_cast<double>(differences.size());
    const double deviation = std::sqrt(dot(differences, differences) / count);
    Vector found(2 * types);
    if (deviation < 1e-12) return found;
    Vector cross = times(profiles_, differences);
    scale(cross, 1 / (count * deviation));
    Vector counts(types);
    for (const Indices& subset : subsets_) {
      double largest = 0;
      for (const Index j : subset) largest = std::max(largest, std::abs(cross[j]));
      const double lasso = options_.penalty * largest;
      const Vector fit =
          elastic_net(gram_, cross, subset, lasso, lasso * (1 / options_.mixing - 1));
      for (const Index j : subset) {
        const double value = fit[j] * deviation * inverse_deviations_[j];
        const double gap = value - found[j];
        found[j] += gap / ++counts[j];
        found[types + j] += gap * (value - found[j]);
      }
    }
    for (Index j = 0; j < types; ++j)
      found[types + j] = std::sqrt(found[types + j] / (counts[j] - 1));
    return found;
  }

 private:
  /// Centred, and zero where not measured. Empty if there is nothing to compare.
  Vector differences_of(std::span<const double> sample, std::span<const double> baseline) const {
    const Indices known = indices_where(
        std::ssize(sample), [&](Index g) { return !std::isnan(sample[g] + baseline[g]); });
    const Vector now = pick(to_vector(sample), known);
    const Vector before = pick(to_vector(baseline), known);
    if (known.size() < 2 || !(sum(now) > 0 && sum(before) > 0)) return {};
    const double factor = sum(before) / sum(now);
    const double floor = 0.01 * mean(before);
    Vector differences(sample.size());
    for (size_t k = 0; k < known.size(); ++k) {
      differences[known[k]] = problem_.is_rna
                                  ? std::log((factor * now[k] + floor) / (before[k] + floor))
                                  : now[k] - before[k];
    }
    const double centre = sum(differences) / static_cast<double>(known.size());
    for (const Index g : known) differences[g] -= centre;
    return differences;
  }

  const Problem& problem_;
  const Options& options_;
  Matrix profiles_;  ///< Types by features, standardised.
  Vector inverse_deviations_;
  Matrix gram_;
  std::vector<Indices> subsets_;
};

/// Each sample counts alike, whatever its depth.
Vector mean_sample(const Problem& problem, const Indices& samples) {
  const Index features = problem.bulk.feature_count();
  Vector total(features);
  Vector counts(features);
  for (const Index i : samples) {
    Matrix values = problem.bulk.read_samples({i, i + 1});
    const Matrix measured = blank_missing(values);
    if (!(sum(values.values()) > 0)) continue;
    add_scaled(total, values.values(),
               problem.is_rna ? sum(measured.values()) / sum(values.values()) : 1);
    add_scaled(counts, measured.values(), 1);
  }
  std::ranges::transform(total, counts, total.begin(), std::divides{});
  return total;
}

}  // namespace

OptionTable Options::table() {
  return {{"mixing", &mixing, "The lasso's part of the elastic net.", above(0, 1)},
          {"penalty", &penalty, "As a share of the one that would leave no change.", above(0, 1)},
          {"share", &share, "Of the types, in each subset.", above(0, 1)},
          {"repeats", &repeats, "How many subsets, at least.", between(4, 1e5)}};
}

Vector elastic_net(const Matrix& gram, std::span<const double> cross, const Indices& used,
                   double lasso, double ridge) {
  Vector fit(gram.rows());
  Vector left = to_vector(cross);
  for (int round = 0; round < 10000; ++round) {
    double moved = 0;
    for (const Index j : used) {
      const double pull = left[j] + gram(j, j) * fit[j];
      const double next = std::copysign(std::max(0.0, std::abs(pull) - lasso), pull) /
                          (gram(j, j) + ridge + 1e-300);
      if (next == fit[j]) continue;
      add_scaled(left, gram.row(j), fit[j] - next);
      moved = std::max(moved, std::abs(next - fit[j]));
      fit[j] = next;
    }
    if (moved < 1e-9) break;
  }
  return fit;
}

Result estimate(const Context& context, const Problem& problem, const Options& options) {
  check_options(options);
  const Index features = problem.signature.rows();
  const Index types = problem.signature.columns();
  const Estimator estimator(problem, options);
  const Matrix baselines = context.gather_rows(
      std::ssize(problem.baselines), features,
      [&](Index k) { return Matrix(1, features, mean_sample(problem, problem.baselines[k])); });
  const Blocks blocks{problem.bulk.sample_count(), 8};
  const Matrix both = context.gather_rows(
      blocks.count(), 2 * types,
      [&](Index block) {
        const Matrix samples = problem.bulk.read_samples(blocks[block]).transposed();
        Matrix rows(samples.rows(), 2 * types, missing);
        for (Index i = 0; i < samples.rows(); ++i) {
          if (const Index set = problem.baseline_of[blocks[block].begin + i]; set >= 0)
            rows.set_row(i, estimator.estimate(samples.row(i), baselines.row(set)));
        }
        return rows;
      },
      "fitting changes");
  return {both.part({0, both.rows()}, {0, types}), both.part({0, both.rows()}, {types, 2 * types})};
}

}  // namespace decant::change
