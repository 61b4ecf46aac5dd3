#include "decant/core/error.hpp"
#include "methods/networks/methods.hpp"

namespace decant::networks {
namespace {

constexpr Index edges_held_per_gene = 30;

void check(const Problem& problem, const Options& options) {
  check_options(options);
  if (problem.fractions.values.rows() != problem.bulk->sample_count()) {
    throw std::invalid_argument("bulk and fractions must have the same samples");
  }
  const Names& compared = options.compare_types;
  if (!compared.empty() &&
      (compared.size() != 2 || compared[0] == compared[1] || !problem.groups.empty())) {
    throw InputError(
        "option 'compare-types' takes two different types, and no 'compare-groups' beside it.");
  }
  if (options.method == "csnet" && (problem.covariates.rows() > 0 || !compared.empty() ||
                                    !problem.groups.empty() || options.permute)) {
    throw InputError(
        "csnet, as published, has no covariates, comparisons or permutation. Use the default "
        "method.");
  }
  if (options.method != "csnet" && !options.weighted) {
    throw InputError("option 'weighted' can be false only with the method csnet.");
  }
}

/// A row for every chosen gene, and a column for every type with a network.
Table spread_out(const Cohort& cohort, const Matrix& fitted) {
  Table table{pick(cohort.bulk->features(), cohort.chosen), cohort.types,
              Matrix(std::ssize(cohort.chosen), std::ssize(cohort.types), missing)};
  for (Index k = 0; k < fitted.rows(); ++k) {
    std::ranges::copy(fitted.row(k).first(cohort.types.size()),
                      table.values.row(cohort.fitted[k]).begin());
  }
  return table;
}

}  // namespace

OptionTable Options::table() {
  return {
      {"method", &method, "A test of every pair, or CSNet as published.",
       one_of({"auto", "csnet"})},
      {"fdr", &fdr, "The share of false edges to accept in each type.", between(1e-12, 1)},
      {"threshold", &threshold,
       "With csnet, the SCAD threshold, instead of cross-validation. Otherwise, the least "
       "correlation to report.",
       between(0, 1)},
      {"top", &top, "Keep this many genes, those of largest variance.", at_least(2)},
      {"weighted", &weighted, "With csnet, weighted rather than ordinary least squares."},
      {"permute", &permute,
       "Shuffle each gene's residuals, as a control: about no edge should remain."},
      {"compare-types", &compare_types, "Two types; lists the edges that differ between them."}};
}

Result fit(const Context& context, const Problem& problem, const Options& options) {
  check(problem, options);
  const Cohort cohort = screen(context, problem, options);
  Estimates estimates =
      (options.method == "csnet" ? fit_csnet : fit_tested)(context, cohort, options);
  Result result{spread_out(cohort, estimates.genes.means),
                spread_out(cohort, estimates.genes.variances),
                spread_out(cohort, estimates.genes.variance_errors),
                Vector(cohort.chosen.size()),
                cohort.summaries,
                estimates.edges,
                estimates.differences,
                std::move(estimates.contrasts),
                std::move(estimates.samples),
                estimates.edges->strongest(edges_held_per_gene * std::ssize(cohort.fitted))};
  for (size_t k = 0; k < estimates.noise.size(); ++k)
    result.noise[cohort.fitted[k]] = estimates.noise[k];
  const Vector counts = estimates.edges->count_records();
  size_t next = 0;
  for (TypeSummary& type : result.types) {
    if (!type.set_aside.empty()) continue;
    const TypeSummary& figures = estimates.types[next];
    type = {type.name,          "",
            type.mean_fraction, counts[next++],
            figures.detectable, figures.threshold,
            figures.inflation};
  }
  return result;
}

}  // namespace decant::networks
