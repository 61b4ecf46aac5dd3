// GCT 1.2 and 1.3: a version, the sizes, a header, and in 1.3 some rows that describe the samples.
#include "decant/core/error.hpp"
#include "decant/core/text.hpp"
#include "io/formats/format.hpp"
#include "io/text/text_matrix.hpp"

namespace decant::io {
namespace {

std::optional<MatrixFile> read_gct(const Probe& probe) {
  const auto& lines = probe.lines;
  if (lines.empty() || !(lines[0].text.starts_with("#1.2") || lines[0].text.starts_with("#1.3")) ||
      !is_blank(lines[0].text.substr(4))) {
    return {};
  }
  const std::string file = probe.path.string();
  if (lines.size() < 3)
    throw InputError("{}: the GCT file ends before its header. Copy it again.", file);
  const bool has_metadata = lines[0].text[3] == '3';
  Indices sizes = parse_sizes(lines[1].text);
  if (sizes.size() != (has_metadata ? 4 : 2)) {
    throw InputError("{}, line {}: {} should be the numbers of rows and samples{}. Correct it.",
                     file, lines[1].number, excerpt(lines[1].text),
                     has_metadata ? ", and of their fields" : "");
  }
  if (!has_metadata) sizes.insert(sizes.end(), {1, 0});
  const auto [rows, samples, row_fields, sample_fields] =
      std::tie(sizes[0], sizes[1], sizes[2], sizes[3]);
  check_size(probe.path, rows, samples);

  const char delimiter = find_delimiter(std::span(lines).subspan(2));
  Names headings = split_cells(lines[2].text, delimiter);
  if (std::ssize(headings) != 1 + row_fields + samples) {
    throw InputError("{}: line {} promises {}, but line {} names {}. Correct one of them.", file,
                     lines[1].number, count_of(samples, "sample"), lines[2].number,
                     std::ssize(headings) - 1 - row_fields);
  }
  const auto body = std::span(lines).subspan(std::min<size_t>(lines.size(), 3 + sample_fields));
  Layout layout = layout_with_headings(probe.path, body, delimiter, std::move(headings));
  layout.header_line = body.empty() ? lines[2].number + sample_fields : body[0].number - 1;
  layout.name_column = 0;
  if (layout.alias_column.value_or(row_fields + 1) > row_fields) {
    layout.alias_column = row_fields > 0 ? std::optional<Index>(1) : std::nullopt;
  }
  layout.value_columns =
      indices_where(1 + row_fields + samples, [&](Index j) { return j > sizes[2]; });
  TextMatrix text = read_text_matrix(probe.context, layout, probe.request);
  if (text.rows != rows) {
    throw InputError(
        "{}: line {} promises {}, but the file has {}. Copy it again, or correct that line.", file,
        lines[1].number, count_of(rows, "row"), text.rows);
  }
  return std::move(text.matrix);
}

const Registered gct(Registered::specific, "GCT", read_gct);

}  // namespace
}  // namespace decant::io
