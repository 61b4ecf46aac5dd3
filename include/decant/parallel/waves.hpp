#pragma once

#include "decant/parallel/context.hpp"
#include "decant/parallel/progress.hpp"

namespace decant {

/// Makes the shard of each block, of about `bytes`, and hands them to `take` wave by wave, so that
/// only one wave is ever held. Collective.
template <class T, class Make>
void in_waves(const Context& context, Index blocks, Index bytes, std::string_view label,
              const Make& make, const ShardSink<T>& take) {
  Progress progress(label, blocks);
  const Blocks waves{blocks, context.wave_size(bytes)};
  for (Index wave = 0; wave < waves.count(); ++wave) {
    const Range range = waves[wave];
    Shards<T> shards(range.size());
    context.for_each(
        range, [&](Index block) { shards[block - range.begin] = make(block); }, progress);
    take(shards);
  }
}

}  // namespace decant
