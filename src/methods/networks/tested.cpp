#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/random.hpp"
#include "decant/core/text.hpp"
#include "decant/numerics/statistics.hpp"
#include "methods/networks/calibrate.hpp"
#include "methods/networks/methods.hpp"
#include "methods/networks/tested_network.hpp"

namespace decant::networks {
namespace {

/// The estimate is a ratio of noisy moments, and can lie outside what a correlation can be.
double as_correlation(double estimate, double error) {
  if (!(error > 0) || !std::isfinite(estimate)) return 0;
  return error > 1e3 ? 0 : truncated_normal_mean(estimate, error, -1, 1);
}

std::unique_ptr<TestedNetwork> fit_network(const Context& context, const Cohort& cohort,
                                           const Options& options, const Samples& samples,
                                           const Indices& members) {
  const Indices drawn = draw_by_name(pick(cohort.bulk->features(), cohort.usable),
                                     Tiling::panel_size, cohort.seed, "pilot");
  // In random order, so that the genes held out from the basis are no neighbours.
  const Indices pilot =
      pick(cohort.usable, pick(drawn, Random(cohort.seed, "pilot").permutation(std::ssize(drawn))));
  return std::make_unique<TestedNetwork>(context, pick_samples(cohort.network_genes(), members),
                                         pick_samples(pick_features(cohort.bulk, pilot), members),
                                         samples.pick(members), std::ssize(cohort.types),
                                         options.permute, cohort.seed);
}

/// One side of a comparison.
struct Side {
  const TestedNetwork& network;
  const TestedNetwork::Solved& pairs;
  Index type;
};

/// `link` is the correlation between the two sides' errors.
Finding compare(const Side& first, const Side& second, Index lane, float link) {
  const Index source = first.pairs.source;
  const Index target = first.pairs.first_target + lane;
  const PairTest a = first.network.test(first.pairs, first.type, lane);
  const PairTest b = second.network.test(second.pairs, second.type, lane);
  // Errors as large as each side's tail correction implies.
  const auto widened = [](const PairTest& side) {
    return side.z != 0 ? std::max(side.error, side.correlation / side.z) : side.error;
  };
  const float error_a = widened(a);
  const float error_b = widened(b);
  // A correlation that both share is still scaled by uncertain variances on each side.
  const float shared = std::min(1.0F, std::max(std::abs(a.correlation), std::abs(b.correlation)));
  const float error =
      std::sqrt(error_a * error_a + error_b * error_b - 2 * link * error_a * error_b +
                shared * shared *
                    (first.network.scale_error(first.type, source, target) +
                     second.network.scale_error(second.type, source, target)));
  const float difference = a.correlation - b.correlation;
  return {static_cast<int>(source),
          static_cast<int>(target),
          difference,
          error,
          difference / error,
          b.correlation};
}

Discoveries compare_types(const Context& context, const Cohort& cohort, const Options& options,
                          const TestedNetwork& network, std::array<Index, 2> types) {
  const auto scan = [&](Index tile, Collector& collector) {
    auto cursor = network.open(tile);
    while (const auto* pairs = cursor.next()) {
      for (Index lane = pairs->valid.begin; lane < pairs->valid.end; ++lane) {
        const auto entry = [&](size_t j, size_t k) {
          return -pairs->negated_inverse(types.at(j), types.at(k))[lane];
        };
        collector.offer(0, compare({network, *pairs, types[0]}, {network, *pairs, types[1]}, lane,
                                   entry(0, 1) / std::sqrt(entry(0, 0) * entry(1, 1))));
      }
    }
  };
  return discover(context, cohort.fitted, 1, {options.fdr}, scan, "comparing types");
}

Discoveries compare_groups(const Context& context, const Cohort& cohort, const Options& options,
                           const Samples& samples) {
  std::array<std::unique_ptr<TestedNetwork>, 2> networks;
  for (const Index group : {0, 1}) {
    const Indices members =
        indices_where(samples.count(), [&](Index i) { return cohort.groups[i] == group; });
    if (std::ssize(members) < 10 * std::ssize(cohort.types)) {
      throw InputError("a group to compare has {}, under 10 per type. Merge types with --groups.",
                       count_of(std::ssize(members), "sample"));
    }
    networks.at(group) = fit_network(context, cohort, options, samples, members);
  }
  const auto scan = [&](Index tile, Collector& collector) {
    auto first = networks[0]->open(tile);
    auto second = networks[1]->open(tile);
    while (const auto* pairs = first.next()) {
      const auto* others = second.next();
      for (Index j = 0; j < std::ssize(cohort.types); ++j) {
        for (Index lane = pairs->valid.begin; lane < pairs->valid.end; ++lane) {
          collector.offer(j,
                          compare({*networks[0], *pairs, j}, {*networks[1], *others, j}, lane, 0));
        }
      }
    }
  };
  return discover(context, cohort.fitted, std::ssize(cohort.types), {options.fdr}, scan,
                  "comparing groups");
}

std::shared_ptr<PairStore> as_differences(const Discoveries& found, double fdr) {
  found.store->describe_with(
      [q_of = found.q, fdr](Index contrast, const Finding& finding, Vector& record) {
        const double q = q_of(contrast, finding.z);
        if (q > fdr) return;
        const double first = std::clamp(finding.baseline + finding.estimate, -1.0F, 1.0F);
        const double second = std::clamp(finding.baseline, -1.0F, 1.0F);
        record.insert(record.end(), {first, second, finding.estimate, finding.error, q});
      });
  return found.store;
}

std::array<Index, 2> types_to_compare(const Cohort& cohort, const Names& names) {
  std::array<Index, 2> types{};
  for (size_t k = 0; k < names.size(); ++k) {
    types.at(k) = std::ranges::find(cohort.types, names[k]) - cohort.types.begin();
    if (types.at(k) == std::ssize(cohort.types)) {
      throw InputError("option 'compare-types': {} has no network.{}", excerpt(names[k]),
                       suggestion(names[k], cohort.types));
    }
  }
  return types;
}

Table describe_samples(const Cohort& cohort, const Samples& samples) {
  Table table{{"scale", "dispersion"}, cohort.bulk->samples()};
  table.values.append_row(samples.scales);
  table.values.append_row(samples.dispersions);
  for (size_t j = 0; j < cohort.types.size(); ++j) {
    table.rows.push_back("fraction of " + cohort.types[j]);
    table.values.append_row(samples.fractions.row(static_cast<Index>(j)));
  }
  for (Index k = cohort.covariates.rows(); k < samples.effects.rows(); ++k) {
    table.rows.push_back(fmt::format("hidden factor {}", k - cohort.covariates.rows() + 1));
    table.values.append_row(samples.effects.row(k));
  }
  return table.transposed();
}

}  // namespace

Estimates fit_tested(const Context& context, const Cohort& cohort, const Options& options) {
  const Index types = std::ssize(cohort.types);
  const std::array<Index, 2> compared = types_to_compare(cohort, options.compare_types);
  const Samples samples = calibrate(context, cohort);
  auto network = fit_network(context, cohort, options, samples, all_indices(samples.count()));
  // The pilot is a fair draw only from all genes; a chosen few may be far more densely linked.
  const bool is_whole = cohort.fitted.size() == cohort.usable.size() && cohort.usable.size() > 2000;
  const double most_passing =
      is_whole ? std::min(1.0, 2 * network->share_below(options.fdr) + 0.02) : 1;
  const Discoveries found = discover(
      context, cohort.fitted, types, {options.fdr, most_passing},
      [&](Index tile, Collector& collector) { network->scan(tile, collector); }, "testing pairs");
  found.store->describe_with(
      [q_of = found.q, fdr = options.fdr, least = options.threshold.value_or(0)](
          Index type, const Finding& finding, Vector& record) {
        const double q = q_of(type, finding.z);
        if (q > fdr) return;
        const double correlation = as_correlation(finding.estimate, finding.error);
        if (std::abs(correlation) < least) return;
        record.insert(record.end(), {correlation, finding.error, q, finding.z});
      });

  Estimates estimates{.genes = network->fits(),
                      .edges = found.store,
                      .samples = describe_samples(cohort, samples),
                      .noise = network->noise()};
  for (Index j = 0; j < types; ++j) {
    const double four_in_five = two_sided_quantile(0.4);
    estimates.types.push_back(
        {.detectable = (found.thresholds[j] + four_in_five) * network->typical_error(j),
         .threshold = found.thresholds[j],
         .inflation = network->inflation(j)});
  }
  if (!options.compare_types.empty()) {
    estimates.differences =
        as_differences(compare_types(context, cohort, options, *network, compared), options.fdr);
    estimates.contrasts = {join(options.compare_types, " - ")};
  } else if (!cohort.groups.empty()) {
    network.reset();
    estimates.differences =
        as_differences(compare_groups(context, cohort, options, samples), options.fdr);
    estimates.contrasts = cohort.types;
  }
  return estimates;
}

}  // namespace decant::networks
