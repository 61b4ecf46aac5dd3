#pragma once

#include "decant/methods/networks.hpp"
#include "methods/networks/pair_regression.hpp"

namespace decant::networks {

/// A pair of genes that may be worth reporting.
struct Finding {
  std::int32_t source;
  std::int32_t target;
  float estimate;
  float error;
  float z;
  float baseline;  ///< In a comparison, the correlation that `estimate` is counted from.
};

/// One list of findings for each type, or each contrast.
using Findings = std::vector<std::vector<Finding>>;

/// The findings of all tiles, in memory while they fit and in scratch files beyond that.
class PairStore : public Pairs {
 public:
  /// Appends the numbers that follow type, source and target in a record; or none, to drop it.
  using Describe = std::function<void(Index channel, const Finding&, Vector&)>;

  /// Runs `find` on every tile. Records give each gene as its entry in `positions`. Collective.
  PairStore(const Context& context, Indices positions, Index channels,
            const std::function<void(Index tile, Findings&)>& find, std::string_view label);

  void describe_with(Describe describe) { describe_ = std::move(describe); }
  /// How many records each channel has. Collective.
  Vector count_records() const;
  void write(const ShardSink<double>& sink) const override;

  /// At most about `most` findings per channel, those of largest |z| that are not dropped, weighted
  /// by the first number that describes them. Collective.
  std::vector<Edge> strongest(Index most) const;

 private:
  template <class Visit>
  void visit(Index channel, Index source_panel, const Visit& visit) const;

  Context context_;
  Indices positions_;
  Tiling tiling_;
  Index channels_;
  BlockStore store_;
  Indices sizes_;
  Describe describe_;
};

}  // namespace decant::networks
