#include "io/methylation/detection.hpp"

#include <map>

#include "decant/core/log.hpp"
#include "decant/core/text.hpp"

namespace decant::io {
namespace {

constexpr double detected_below = 0.01;

/// What stands before the first of `words` in a heading, without the punctuation between.
std::optional<std::string> stem_before(const std::string& heading, const Names& words) {
  const std::string lower = lower_case(heading);
  for (const std::string& word : words) {
    if (const size_t at = lower.rfind(word); at != std::string::npos)
      return heading.substr(0, at == 0 ? 0 : heading.find_last_not_of(" ._-:", at - 1) + 1);
  }
  return {};
}

}  // namespace

MatrixFile read_detected(const Context& context, Layout layout, ReadRequest request) {
  const Names given = pick(layout.headings, layout.value_columns);
  const auto p_stem = [&](Index k) {
    return stem_before(given[k], {"detection", "det_p", "detp", "pval", "p-val", "p_val"});
  };
  const auto beta_stem = [&](Index k) {
    return stem_before(given[k], {"avg_beta", "avg.beta", "avg beta"});
  };
  const Indices tests =
      indices_where(std::ssize(given), [&](Index k) { return p_stem(k).has_value(); });
  // GenomeStudio adds further columns per sample, such as its two signals.
  Indices betas =
      indices_where(std::ssize(given), [&](Index k) { return beta_stem(k).has_value(); });
  const bool is_studio = !betas.empty();
  if (!is_studio) betas = indices_where(std::ssize(given), [&](Index k) { return !p_stem(k); });
  if (!is_studio && (tests.size() != betas.size() || plain_heading(given[tests.at(0)]) == "pvalue"))
    return read_text_matrix(context, layout, request).matrix;

  std::map<std::string, Index> by_stem;
  for (const Index k : tests) by_stem.emplace(p_stem(k).value_or(""), k);
  Indices partners;
  for (Index k = 0; k < std::ssize(given); ++k)
    layout.headings[layout.value_columns[k]] = fmt::format("\t{}", k);
  for (size_t k = 0; k < betas.size(); ++k) {
    const std::string name = beta_stem(betas[k]).value_or(given[betas[k]]);
    layout.headings[layout.value_columns[betas[k]]] = name;
    if (tests.size() == betas.size())
      partners.push_back(by_stem.contains(name) ? by_stem[name] : tests[k]);
  }
  request.sink = nullptr;
  MatrixFile matrix = read_text_matrix(context, layout, request).matrix;
  const SourcePtr all = matrix.values;
  matrix.values = pick_samples(all, betas);
  if (partners.empty()) return matrix;
  log::notice("{}: betas with a detection p-value above {} count as missing", layout.path.string(),
              detected_below);
  matrix.values = transformed(matrix.values, [chances = pick_samples(all, partners)](
                                                 Matrix& values, Range features, Range samples) {
    const Matrix own = chances->read(features, samples);
    std::ranges::transform(
        values.values(), own.values(), values.data(),
        [](double beta, double chance) { return chance > detected_below ? missing : beta; });
  });
  return matrix;
}

}  // namespace decant::io
