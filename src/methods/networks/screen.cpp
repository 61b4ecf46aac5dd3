#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/core/vectorised.hpp"
#include "decant/numerics/statistics.hpp"
#include "decant/parallel/blocked_source.hpp"
#include "methods/networks/cohort.hpp"

namespace decant::networks {
namespace {

constexpr Index most_genes = 200'000;

struct GeneFacts {
  double measured = 0;
  double informative = 0;  ///< Values that are neither zero nor, for betas, one.
  double mean = 0;
  double variance = 0;
};

DECANT_VECTORISED GeneFacts describe(std::span<const double> values, double ceiling) {
  double measured = 0;
  double informative = 0;
  double total = 0;
#pragma omp simd reduction(+ : measured, informative, total)
  for (size_t i = 0; i < values.size(); ++i) {
    const bool known = !std::isnan(values[i]);
    const double value = known ? values[i] : 0;
    measured += known ? 1.0 : 0.0;
    informative += value != 0 && value != ceiling ? 1.0 : 0.0;
    total += value;
  }
  const double centre = total / std::max(1.0, measured);
  double squares = 0;
#pragma omp simd reduction(+ : squares)
  for (size_t i = 0; i < values.size(); ++i) {
    const double offset = std::isnan(values[i]) ? 0 : values[i] - centre;
    squares += offset * offset;
  }
  return {measured, informative, centre, squares / std::max(1.0, measured - 1)};
}

DECANT_VECTORISED void add_levels(std::span<const double> values, double inverse_mean,
                                  std::span<double> levels, std::span<double> counts) {
  for (size_t i = 0; i < values.size(); ++i) {
    const bool known = !std::isnan(values[i]);
    levels[i] += known ? std::abs(values[i]) * inverse_mean : 0;
    counts[i] += known ? 1.0 : 0.0;
  }
}

bool is_usable(const GeneFacts& facts, Index samples, bool as_given) {
  if (!(facts.variance > 1e-20 * facts.mean * facts.mean) || !std::isfinite(facts.variance))
    return false;
  return as_given || (facts.informative >= std::max(10.0, 0.1 * facts.measured) &&
                      facts.measured >= 0.25 * static_cast<double>(samples));
}

struct Survey {
  std::vector<GeneFacts> genes;
  Vector sizes;
};

Survey survey(const Context& context, const Source& bulk, Assay assay) {
  const Index samples = bulk.sample_count();
  const Blocks blocks = feature_blocks(bulk.feature_count(), samples);
  Shards<GeneFacts> facts(blocks.count());
  const auto survey_block = [&](Index block, std::span<double> sums) {
    const Matrix values = bulk.read_features(blocks[block]);
    for (Index g = 0; g < values.rows(); ++g) {
      const GeneFacts gene = describe(values.row(g), assay == Assay::rna ? 0 : 1);
      facts[block].push_back(gene);
      if (gene.variance == 0 || !std::isfinite(gene.variance)) continue;
      add_levels(values.row(g), 1 / std::max(std::abs(gene.mean), std::sqrt(gene.variance) / 3),
                 sums.first(samples), sums.last(samples));
    }
  };
  const Vector sums = context.sum(blocks.count(), 2 * samples, survey_block, "screening genes");
  Survey result{context.gather(facts)};
  for (Index i = 0; i < samples; ++i)
    result.sizes.push_back(sums[i] / std::max(1.0, sums[samples + i]));
  return result;
}

/// Keeps the samples of `kept` whose position in it passes `test`, and names the others.
template <class Test>
bool keep_samples(Indices& kept, const Names& names, std::string_view why, const Test& test) {
  const Indices failing = indices_where(std::ssize(kept), std::not_fn(test));
  if (failing.empty()) return false;
  const Names dropped = pick(names, pick(kept, failing));
  if (dropped.size() == kept.size()) {
    throw InputError("every sample is left out, for {}. Check the input.", why);
  }
  log::warning("left out {} with {}: {}", count_of(std::ssize(dropped), "sample"), why,
               list_some(dropped));
  kept = pick(kept, indices_where(std::ssize(kept), test));
  return true;
}

Matrix standardised(const Matrix& covariates) {
  Matrix result(0, covariates.columns());
  for (Index k = 0; k < covariates.rows(); ++k) {
    Vector values(covariates.row(k).begin(), covariates.row(k).end());
    const double centre = mean(values);
    const double spread = standard_deviation(values);
    if (!(spread > 1e-12 * std::abs(centre))) continue;
    for (double& value : values) value = (value - centre) / spread;
    result.append_row(values);
  }
  return result;
}

void choose_genes(Cohort& cohort, const Problem& problem, const Options& options,
                  const std::vector<GeneFacts>& facts) {
  const auto usable = [&](Index g) {
    return is_usable(facts[g], cohort.bulk->sample_count(), options.method == "csnet");
  };
  cohort.usable = indices_where(std::ssize(facts), usable);
  cohort.chosen = problem.genes.value_or(all_indices(std::ssize(facts)));
  if (options.top && *options.top < std::ssize(cohort.chosen)) {
    Vector variances;
    for (const Index g : cohort.chosen) variances.push_back(usable(g) ? facts[g].variance : 0);
    cohort.chosen = pick(cohort.chosen,
                         std::span<const Index>(descending_order(variances)).first(*options.top));
    std::ranges::sort(cohort.chosen);
  }
  const Index count = std::ssize(cohort.chosen);
  cohort.fitted = indices_where(count, [&](Index k) { return usable(cohort.chosen[k]); });
  if (cohort.fitted.size() < 2 || std::ssize(cohort.fitted) > most_genes) {
    throw InputError(
        "{} would enter the network; it takes 2 to {}. Choose genes with --genes or --top.",
        count_of(std::ssize(cohort.fitted), "varying gene"), most_genes);
  }
  if (std::ssize(cohort.fitted) < count) {
    const Indices unfit = indices_where(count, [&](Index k) { return !usable(cohort.chosen[k]); });
    log::notice("set aside {}, constant or nearly always zero or missing: {}",
                count_of(std::ssize(unfit), "gene"),
                list_some(pick(cohort.bulk->features(), pick(cohort.chosen, unfit))));
  }
}

}  // namespace

Cohort screen(const Context& context, const Problem& problem, const Options& options) {
  const Names& names = problem.bulk->samples();
  Indices kept = all_indices(std::ssize(names));
  keep_samples(kept, names, "no fractions",
               [&](Index k) { return sum(problem.fractions.values.row(kept[k])) > 0; });
  keep_samples(kept, names, "a missing covariate", [&](Index k) {
    return problem.covariates.rows() == 0 || !any_missing(problem.covariates.column(kept[k]));
  });
  Cohort cohort{pick_samples(problem.bulk, kept), problem.assay, problem.seed};
  Survey found = survey(context, *cohort.bulk, problem.assay);
  if (keep_samples(kept, names, "no signal", [&](Index k) { return found.sizes[k] > 0; })) {
    cohort.bulk = pick_samples(problem.bulk, kept);
    found = survey(context, *cohort.bulk, problem.assay);
  }
  cohort.sizes = std::move(found.sizes);
  choose_types(cohort, problem.fractions.pick_rows(kept), options.method == "csnet");
  cohort.covariates = standardised(problem.covariates.pick_columns(kept));
  if (4 * cohort.covariates.rows() > std::ssize(kept)) {
    throw InputError("the covariates make {}, too many for {}. Leave out those with many levels.",
                     count_of(cohort.covariates.rows(), "column"),
                     count_of(std::ssize(kept), "sample"));
  }
  if (!problem.groups.empty()) cohort.groups = pick(problem.groups, kept);
  choose_genes(cohort, problem, options, found.genes);
  log::info("networks: {} in {}, {}", count_of(std::ssize(cohort.fitted), "gene"),
            count_of(std::ssize(kept), "sample"), count_of(std::ssize(cohort.types), "type"));
  return cohort;
}

}  // namespace decant::networks
