#pragma once

#include "decant/core/index.hpp"

namespace decant {

/// A pair of genes within a cell type, by position; `source` does not come after `target`.
struct Edge {
  std::int32_t type = 0;
  std::int32_t source = 0;
  std::int32_t target = 0;
  bool direct = true;  ///< Whether the pair is linked once all other genes are accounted for.
  double weight = 0;
};

struct EdgeList {
  Names types;
  Names genes;
  std::vector<Edge> edges;
};

}  // namespace decant
