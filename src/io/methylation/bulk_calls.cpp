#include "io/methylation/bulk_calls.hpp"

#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/io/matching.hpp"
#include "decant/parallel/blocked_source.hpp"

namespace decant::io {
namespace {

/// Positions of another build fall on a CpG a few times in a hundred.
constexpr double found_by_chance = 0.05;

/// The sites of the reference's markers; `parts` gets each marker's place among them.
Sites locate_markers(const BulkRequest& request, std::vector<Indices>& parts) {
  const Names& markers = request.reference->rows;
  Names known;
  for (const Site& site : request.sites) known.push_back(site.name);
  parts = FeatureMatcher(markers, request.map).gather(known);
  Sites sites;
  for (size_t g = 0; g < markers.size(); ++g) {
    const auto site = parts[g].empty() ? parse_site(markers[g]) : request.sites[parts[g][0]];
    parts[g].assign(site ? 1 : 0, std::ssize(sites));
    if (site) sites.push_back(*site);
  }
  if (sites.empty()) {
    throw InputError(
        "{}: its markers, such as {}, have no known place in the genome. Give their positions with "
        "--sites.",
        request.reference_file, list_some(markers, 3));
  }
  return sites;
}

Indices observed_features(const Context& context, const Source& betas) {
  const Blocks blocks = feature_blocks(betas.feature_count(), betas.sample_count());
  return context.gather(context.map(blocks.count(), [&](Index block) {
    Matrix values = betas.read_features(blocks[block]);
    const Matrix measured = blank_missing(values);
    Indices found = indices_where(values.rows(), [&](Index g) { return sum(measured.row(g)) > 0; });
    for (Index& g : found) g += blocks[block].begin;
    return found;
  }));
}

}  // namespace

Bulk read_bulk_calls(const Context& context, const BulkRequest& request,
                     const std::vector<CallSample>& samples) {
  std::vector<Indices> parts;
  const Sites sites = request.reference != nullptr ? locate_markers(request, parts)
                      : request.sites.empty()      ? list_sites(samples[0])
                                                   : request.sites;
  if (request.reference == nullptr && request.sites.empty())
    log::notice("took the {} of {}; choose others with --sites", count_of(std::ssize(sites), "CpG"),
                samples[0].name);
  Calls calls = read_calls(context, samples, sites);
  if (request.reference != nullptr) {
    calls.betas = merge_features(calls.betas, request.reference->rows, parts, Merge::mean);
    calls.depth = merge_features(calls.depth, request.reference->rows, parts, Merge::sum);
  }
  Bulk bulk{.values = calls.betas, .assay = Assay::methylation, .depth = calls.depth};
  bulk.found = observed_features(context, *calls.betas);
  const std::string shortfall = fmt::format(
      "the samples cover only {} of {}. The genome build may differ (hg19 or hg38), or positions "
      "be off by one",
      bulk.found.size(), count_of(std::ssize(sites), "marker"));
  if (static_cast<double>(bulk.found.size()) <= found_by_chance * static_cast<double>(sites.size()))
    throw InputError("{}. Use markers of the samples' build.", shortfall);
  if (2 * bulk.found.size() < sites.size()) log::warning("{}", shortfall);
  if (request.reference == nullptr) {
    bulk.values = cached(context, *pick_features(bulk.values, bulk.found));
    bulk.depth = pick_features(bulk.depth, bulk.found);
    bulk.found = all_indices(bulk.values->feature_count());
  }
  log::info("bulk: {} by {}, methylation calls", count_of(std::ssize(bulk.found), "marker"),
            count_of(std::ssize(samples), "sample"));
  return bulk;
}

}  // namespace decant::io
