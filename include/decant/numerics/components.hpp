#pragma once

#include "decant/core/index.hpp"

namespace decant {

/// The connected components of a graph whose links arrive one by one.
class Components {
 public:
  explicit Components(Index nodes);

  /// False if the two were already connected.
  bool link(Index a, Index b);
  /// Each component's nodes, ascending; the largest component comes first.
  std::vector<Indices> list();

 private:
  Index find(Index node);

  Indices parents_;
};

}  // namespace decant
