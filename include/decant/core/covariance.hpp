#pragma once

#include "decant/core/matrix.hpp"

namespace decant {

/// A covariance of features that is zero outside some dense blocks.
struct BlockCovariance {
  struct Block {
    Indices features;
    Matrix values;
  };
  std::vector<Block> blocks;

  /// The covariance of `features` alone, numbered in that order; there were `count` in all.
  BlockCovariance pick(const Indices& features, Index count) const;
};

/// How a bulk sample varies around its mean: `sum p^2 types + noise`.
struct Covariances {
  std::vector<BlockCovariance> types;
  Vector noise;  ///< Per feature.
};

}  // namespace decant
