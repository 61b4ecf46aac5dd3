#include <cmath>

#include "decant/numerics/components.hpp"
#include "decant/numerics/statistics.hpp"
#include "methods/precision/split.hpp"

namespace decant::precision {
namespace {

constexpr double usual_penalty = 4;
constexpr int reweightings = 3;
constexpr double rough = 1e-4;  // enough to tell which entries are zero

/// The entries come in with their standard errors squared as ridges. A ridge treats an estimate as
/// the noisy measurement that it is, so an optimum exists even where the estimates contradict each
/// other. The diagonal comes first.
Piece solve_network(const Grid& grid, std::vector<Unknown> entries, Index size, const Options& options) {
  SymmetricMatrix work(grid, size);
  const double multiple = options.penalty.value_or(usual_penalty);
  const double upper = std::getenv("UP") ? std::atof(std::getenv("UP")) : 0;
  for (Unknown& entry : entries) {
    if (entry.is_diagonal()) {
      entry.covariance = 1 + upper * std::sqrt(entry.ridge);
      entry.ridge *= std::getenv("DR") ? std::atof(std::getenv("DR")) : 1;
    }
  }
  for (int round = 0; round <= reweightings; ++round) {
    // A strong direct link is penalised less, so that it can explain the indirect ones.
    for (Unknown& entry : entries) {
      if (entry.is_diagonal()) continue;
      const double partial = entry.value / std::sqrt(entries[entry.place.row].value * entries[entry.place.column].value);
      entry.penalty = multiple * std::sqrt(entry.ridge) * std::max(0.25, 1 / (1 + std::abs(partial) / 0.1));
    }
    if (round < reweightings) solve_primal(work, entries, rough);
  }
  const double tolerance = options.tolerance / 100;
  bool converged = solve_primal(work, entries, options.refit ? rough / 100 : tolerance);
  if (options.refit) {
    std::erase_if(entries, [](const Unknown& entry) { return entry.value == 0; });
    for (Unknown& entry : entries) {
      entry.penalty = 0;
      if (entry.is_diagonal()) entry.covariance = 1;
    }
    converged = solve_primal(work, entries, tolerance);
  }
  return {std::move(entries), converged};
}

}  // namespace

double least_z(Index genes, const Options& options) {
  if (options.penalty) return *options.penalty;
  return std::max(usual_penalty, two_sided_quantile(0.04 / static_cast<double>(genes)));
}

Result from_network(const Context& context, const Network& network, const Options& options) {
  check_options(options);
  const Index genes = std::ssize(network.variances);
  const double least = least_z(genes, options);
  const auto is_known = [&](Index g) { return network.variances[g] > 0; };
  std::vector<Network::Link> links;
  Components graph(genes);
  for (const Network::Link& link : network.links) {
    if (!(std::abs(link.z) > least) || link.correlation == 0 || !is_known(link.source) || !is_known(link.target)) continue;
    links.push_back(link);
    graph.link(link.source, link.target);
  }
  std::vector<Indices> components = graph.list();
  std::erase_if(components, [&](const Indices& members) { return !is_known(members[0]); });

  Vector deviations(genes);
  std::vector<std::vector<Unknown>> entries(components.size());
  std::vector<std::pair<size_t, Index>> places(genes);
  for (size_t k = 0; k < components.size(); ++k) {
    for (const Index g : components[k]) {
      const Index local = std::ssize(entries[k]);
      places[g] = {k, local};
      deviations[g] = std::sqrt(network.variances[g]);
      const double error = std::min(1.0, network.variance_errors[g] / network.variances[g]);
      entries[k].push_back({{local, local}, 1, 0, error * error, 1});
    }
  }
  for (const Network::Link& link : links) {
    const auto [column, row] = std::minmax(places[link.source].second, places[link.target].second);
    entries[places[link.source].first].push_back({{row, column}, link.correlation, 0, std::pow(link.correlation / link.z, 2)});
  }
  Result result = solve_components(context, components, deviations, 1, [&](const Grid& grid, Index k) {
                    if (components[k].size() == 1) return Piece{entries[k]};
                    return solve_network(grid, entries[k], std::ssize(components[k]), options);
                  }).result;
  result.penalty = options.penalty.value_or(usual_penalty);
  return result;
}

}  // namespace decant::precision
