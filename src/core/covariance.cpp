#include "decant/core/covariance.hpp"

namespace decant {

BlockCovariance BlockCovariance::pick(const Indices& features, Index count) const {
  Indices places(count, -1);
  for (Index k = 0; k < std::ssize(features); ++k) places[features[k]] = k;
  BlockCovariance picked;
  for (const Block& block : blocks) {
    const Indices all = decant::pick(places, block.features);
    const Indices kept = indices_where(std::ssize(all), [&](Index k) { return all[k] >= 0; });
    if (kept.empty()) continue;
    picked.blocks.push_back(
        {decant::pick(all, kept), block.values.pick_rows(kept).pick_columns(kept)});
  }
  return picked;
}

}  // namespace decant
