#pragma once

#include "decant/methods/spatial.hpp"

namespace decant::spatial {

/// Each spot's neighbours, one spot after the other. Links go both ways.
struct Graph {
  Indices starts{0};
  std::vector<std::int32_t> others;

  std::span<const std::int32_t> of(Index spot) const {
    return std::span(others).subspan(starts[spot], starts[spot + 1] - starts[spot]);
  }
};

/// The nearest ring: six spots of a Visium grid, four of a square one. None lie across a gap, or in
/// another section.
Graph link_neighbours(const Problem& problem);

/// All spots, in compact patches of at most `size`.
std::vector<Indices> cut_into_tiles(const Problem& problem, Index size);

/// The graph among `spots`, to which all within `rings` links of them are first added.
Graph surround(const Graph& graph, Indices& spots, int rings);

}  // namespace decant::spatial
