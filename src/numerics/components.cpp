#include "decant/numerics/components.hpp"

#include <functional>

namespace decant {

Components::Components(Index nodes) : parents_(all_indices(nodes)) {}

Index Components::find(Index node) {
  while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
  return node;
}

bool Components::link(Index a, Index b) {
  a = find(a);
  b = find(b);
  parents_[std::max(a, b)] = std::min(a, b);
  return a != b;
}

std::vector<Indices> Components::list() {
  std::vector<Indices> members(parents_.size());
  for (Index node = 0; node < std::ssize(parents_); ++node) members[find(node)].push_back(node);
  std::erase_if(members, [](const Indices& nodes) { return nodes.empty(); });
  std::ranges::stable_sort(members, std::greater{}, &Indices::size);
  return members;
}

}  // namespace decant
