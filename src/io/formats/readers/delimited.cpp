// Tables as R, pandas and spreadsheets write them, and so those of featureCounts, RSEM and nf-core.
#include <set>

#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "io/formats/format.hpp"
#include "io/methylation/detection.hpp"

namespace decant::io {
namespace {

void report_annotations(const Layout& layout) {
  Names skipped;
  for (Index column = layout.name_column + 1; column < std::ssize(layout.headings); ++column) {
    if (column != layout.alias_column &&
        !std::ranges::binary_search(layout.value_columns, column)) {
      skipped.push_back(layout.headings[column]);
    }
  }
  if (skipped.empty()) return;
  log::notice("{}: took as annotation, not as values: {}", layout.path.string(),
              list_some(skipped));
}

void shorten_file_names(Layout& layout) {
  const Names given = pick(layout.headings, layout.value_columns);
  Names names;
  for (const std::string& heading : given) names.push_back(sample_name_of(heading));
  // Files of one name in different folders need their paths to stay apart.
  if (names == given || std::set(names.begin(), names.end()).size() < names.size()) return;
  log::notice("{}: named the samples after their files, as in {} for {}", layout.path.string(),
              names[0], given[0]);
  for (size_t j = 0; j < names.size(); ++j) layout.headings[layout.value_columns[j]] = names[j];
}

std::optional<MatrixFile> read_delimited(const Probe& probe) {
  if (probe.lines.empty()) return {};
  Layout layout = find_layout(probe.path, probe.lines);
  layout.skip_prefix = "__";  // HTSeq's totals, such as __no_feature
  report_annotations(layout);
  shorten_file_names(layout);
  return read_detected(probe.context, std::move(layout), probe.request);
}

const Registered delimited(Registered::general, "delimited", read_delimited);

}  // namespace
}  // namespace decant::io
