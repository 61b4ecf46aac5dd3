// GEO series matrices: lines of metadata that start with '!', then a table between two marks.
#include "decant/core/error.hpp"
#include "decant/core/text.hpp"
#include "io/formats/format.hpp"
#include "io/text/text_matrix.hpp"

namespace decant::io {
namespace {

constexpr const char* end_mark = "!series_matrix_table_end";

std::optional<MatrixFile> read_geo(const Probe& probe) {
  const auto& lines = probe.lines;
  if (lines.empty() || !lower_case(lines[0].text.substr(0, 8)).starts_with("!series_")) return {};
  const auto begin = std::ranges::find_if(
      lines, [](const Line& line) { return line.text.starts_with("!series_matrix_table_begin"); });
  const auto end = std::ranges::find_if(
      begin, lines.end(), [](const Line& line) { return line.text.starts_with(end_mark); });
  if (end - begin < 3) {
    throw InputError(
        "{}: the series matrix has no data rows, as is usual for RNA-seq. Try the series' "
        "supplementary files.",
        probe.path.string());
  }
  Layout layout = find_layout(probe.path, {begin + 1, end});
  layout.skip_prefix = end_mark;
  TextMatrix text = read_text_matrix(probe.context, layout, probe.request);
  if (text.skipped == 0) {
    throw InputError("{}: ends without {}, so it is cut short. Download it again.",
                     probe.path.string(), end_mark);
  }
  return std::move(text.matrix);
}

const Registered geo(Registered::specific, "GEO series matrix", read_geo);

}  // namespace
}  // namespace decant::io
