#pragma once

#include "decant/core/source.hpp"
#include "decant/parallel/block_store.hpp"

namespace decant {

/// Builds a `Source` from blocks of whole rows that different ranks and threads make. It is as
/// quick to read by sample block as by feature block.
class SourceBuilder {
 public:
  /// Collective.
  explicit SourceBuilder(const Context& context);

  /// Any thread may put any block, once.
  void put(Index block, const Matrix& rows);
  /// `starts` holds each block's first feature, and then the number of features. Collective.
  SourcePtr finish(Indices starts, Names features, Names samples);

 private:
  std::shared_ptr<BlockStore> store_;
};

/// A copy of `source`, for a view or a file that will be read many times. Collective.
SourcePtr cached(const Context& context, const Source& source);

/// Blocks of features whose rows take a few megabytes, whatever the number of samples.
Blocks feature_blocks(Index features, Index samples);

}  // namespace decant
