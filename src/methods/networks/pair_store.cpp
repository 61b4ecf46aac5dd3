#include "methods/networks/pair_store.hpp"

#include <cmath>

#include "decant/parallel/waves.hpp"

namespace decant::networks {

PairStore::PairStore(const Context& context, Indices positions, Index channels,
                     const std::function<void(Index, Findings&)>& find, std::string_view label)
    : context_(context),
      positions_(std::move(positions)),
      tiling_(std::ssize(positions_)),
      channels_(channels),
      store_(context),
      sizes_(tiling_.tiles() * channels) {
  const auto keep_tile = [&](Index tile) {
    Findings findings(channels);
    find(tile, findings);
    for (Index channel = 0; channel < channels; ++channel) {
      sizes_[tile * channels + channel] = std::ssize(findings[channel]);
      findings[channel].shrink_to_fit();
      store_.put(tile * channels + channel, std::move(findings[channel]));
    }
  };
  context.for_each(tiling_.tiles(), keep_tile, label);
  store_.publish(std::ssize(sizes_));
  context.sum_counts(sizes_);
}

template <class Visit>
void PairStore::visit(Index channel, Index source_panel, const Visit& visit) const {
  std::vector<Finding> buffer;
  for (Index target_panel = source_panel; target_panel < tiling_.panels().count(); ++target_panel) {
    const Index block = Tiling::tile(source_panel, target_panel) * channels_ + channel;
    for (const Finding& finding : store_.view(block, {0, sizes_[block]}, buffer)) visit(finding);
  }
}

Vector PairStore::count_records() const {
  return context_.sum(tiling_.panels().count(), channels_,
                      [&](Index panel, std::span<double> counts) {
                        Vector numbers;
                        for (Index channel = 0; channel < channels_; ++channel) {
                          visit(channel, panel, [&](const Finding& finding) {
                            numbers.clear();
                            describe_(channel, finding, numbers);
                            counts[channel] += numbers.empty() ? 0 : 1;
                          });
                        }
                      });
}

void PairStore::write(const ShardSink<double>& sink) const {
  constexpr Index findings_per_piece = 100'000;
  struct Piece {
    Index channel;
    Index panel;
    Range sources;
  };
  std::vector<Piece> pieces;
  for (Index channel = 0; channel < channels_; ++channel) {
    for (Index panel = 0; panel < tiling_.panels().count(); ++panel) {
      Index findings = 0;
      for (Index other = panel; other < tiling_.panels().count(); ++other) {
        findings += sizes_[Tiling::tile(panel, other) * channels_ + channel];
      }
      const Range genes = tiling_.panels()[panel];
      const Index step = std::max<Index>(1, genes.size() * findings_per_piece / (findings + 1));
      for (Index first = genes.begin; first < genes.end && findings > 0; first += step) {
        pieces.push_back({channel, panel, {first, first + step}});
      }
    }
  }
  const auto records_of = [&](Index number) {
    const Piece& piece = pieces[number];
    std::vector<Finding> findings;
    visit(piece.channel, piece.panel, [&](const Finding& finding) {
      if (finding.source >= piece.sources.begin && finding.source < piece.sources.end) {
        findings.push_back(finding);
      }
    });
    std::ranges::stable_sort(findings, {}, &Finding::source);
    Vector records;
    for (const Finding& finding : findings) {
      records.insert(records.end(), {static_cast<double>(piece.channel),
                                     static_cast<double>(positions_[finding.source]),
                                     static_cast<double>(positions_[finding.target])});
      const size_t bare = records.size();
      describe_(piece.channel, finding, records);
      if (records.size() == bare) records.resize(bare - 3);
    }
    return records;
  };
  in_waves(context_, std::ssize(pieces), findings_per_piece * 40, "writing pairs", records_of,
           sink);
}

std::vector<Edge> PairStore::strongest(Index most) const {
  constexpr Index bins = 1024;
  const auto bin_of = [](const Finding& finding) {
    return std::min(bins - 1, static_cast<Index>(std::min(std::abs(finding.z), 1e3F) * 16));
  };
  const Index panels = tiling_.panels().count();
  const Vector counts =
      context_.sum(panels, channels_ * bins, [&](Index panel, std::span<double> own) {
        for (Index channel = 0; channel < channels_; ++channel) {
          visit(channel, panel,
                [&](const Finding& finding) { ++own[channel * bins + bin_of(finding)]; });
        }
      });
  Indices lowest(channels_, bins - 1);
  for (Index channel = 0; channel < channels_; ++channel) {
    double kept = counts[channel * bins + bins - 1];
    for (Index& bin = lowest[channel]; bin > 0; --bin) {
      kept += counts[channel * bins + bin - 1];
      if (kept > static_cast<double>(most)) break;
    }
  }
  return context_.gather(context_.map(channels_ * panels, [&](Index block) {
    const Index channel = block / panels;
    std::vector<Edge> edges;
    Vector numbers;
    visit(channel, block % panels, [&](const Finding& finding) {
      numbers.clear();
      if (bin_of(finding) >= lowest[channel]) describe_(channel, finding, numbers);
      if (numbers.empty()) return;
      edges.push_back({static_cast<int>(channel), static_cast<int>(positions_[finding.source]),
                       static_cast<int>(positions_[finding.target]), true, numbers[0]});
    });
    return edges;
  }));
}

}  // namespace decant::networks
