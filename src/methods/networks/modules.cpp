#include <cmath>
#include <map>
#include <utility>

#include "decant/methods/networks.hpp"

namespace decant::networks {
namespace {

constexpr Index smallest_module = 5;
/// Two groups join if their links amount to this share of all their pairs. Unlike modularity, such
/// a rule does not merge small modules merely because the network is large.
constexpr double least_density = 0.03;

struct Graph {
  std::vector<std::vector<std::pair<Index, double>>> links;
  Vector sizes;  ///< Genes in each node.
};

/// Moves each node to the neighbouring group where it gains most, until none moves (Louvain).
Indices group_nodes(const Graph& graph, double cost) {
  Indices groups = all_indices(std::ssize(graph.sizes));
  Vector sizes = graph.sizes;
  Vector pulls(groups.size());
  bool moved = true;
  for (int sweep = 0; sweep < 50 && std::exchange(moved, false); ++sweep) {
    for (size_t node = 0; node < groups.size(); ++node) {
      const Index own = groups[node];
      const auto& links = graph.links[node];
      for (const auto& [other, weight] : links) pulls[groups[other]] += weight;
      sizes[own] -= graph.sizes[node];
      const auto gain = [&](Index group) {
        return pulls[group] - cost * graph.sizes[node] * sizes[group];
      };
      for (const auto& [other, weight] : links) {
        if (gain(groups[other]) > gain(groups[node]) + 1e-12) groups[node] = groups[other];
      }
      for (const auto& [other, weight] : links) pulls[groups[other]] = 0;
      sizes[groups[node]] += graph.sizes[node];
      moved = moved || groups[node] != own;
    }
  }
  return groups;
}

/// Renumbers `groups` from zero, and returns the graph whose nodes they are.
Graph contract(const Graph& graph, Indices& groups) {
  std::map<Index, Index> numbers;
  for (Index& group : groups) group = numbers.try_emplace(group, numbers.size()).first->second;
  std::vector<std::map<Index, double>> merged(numbers.size());
  Graph result{{}, Vector(numbers.size())};
  for (size_t node = 0; node < groups.size(); ++node) {
    result.sizes[groups[node]] += graph.sizes[node];
    for (const auto& [other, weight] : graph.links[node]) {
      if (groups[other] != groups[node]) merged[groups[node]][groups[other]] += weight;
    }
  }
  for (const auto& links : merged) result.links.emplace_back(links.begin(), links.end());
  return result;
}

void add_modules(Index type, const Graph& genes, double usual_weight,
                 std::vector<Membership>& members) {
  Indices modules = all_indices(std::ssize(genes.sizes));
  Graph graph = genes;
  for (size_t before = 0; before != graph.sizes.size();) {
    before = graph.sizes.size();
    Indices groups = group_nodes(graph, least_density * usual_weight);
    graph = contract(graph, groups);
    modules = pick(groups, modules);
  }
  std::vector<std::vector<Membership>> by_module(graph.sizes.size());
  for (Index g = 0; g < std::ssize(modules); ++g) {
    Membership member{type, g, 0, std::ssize(genes.links[g])};
    for (const auto& [other, weight] : genes.links[g])
      member.connectivity += modules[other] == modules[g] ? weight : 0;
    by_module[modules[g]].push_back(member);
  }
  Index number = 0;
  for (const Index module : descending_order(graph.sizes)) {
    auto& own = by_module[module];
    if (std::ssize(own) < smallest_module) break;
    ++number;
    std::ranges::stable_sort(own, std::greater{}, &Membership::connectivity);
    for (size_t place = 0; place < own.size(); ++place) {
      own[place].module = number;
      own[place].hub = 10 * place < own.size();
      members.push_back(own[place]);
    }
  }
}

}  // namespace

std::vector<Membership> find_modules(const std::vector<Edge>& edges) {
  std::map<Index, std::pair<Graph, Vector>> by_type;
  for (const Edge& edge : edges) {
    if (edge.source == edge.target || edge.weight == 0) continue;
    auto& [graph, weights] = by_type[edge.type];
    graph.links.resize(std::max<size_t>(graph.links.size(), edge.target + 1));
    const double weight = weights.emplace_back(std::abs(edge.weight));
    graph.links[edge.source].emplace_back(edge.target, weight);
    graph.links[edge.target].emplace_back(edge.source, weight);
  }
  std::vector<Membership> members;
  for (auto& [type, network] : by_type) {
    network.first.sizes.assign(network.first.links.size(), 1);
    add_modules(type, network.first, quantile(network.second, 0.5), members);
  }
  return members;
}

}  // namespace decant::networks
