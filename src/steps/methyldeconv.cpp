#include "decant/steps/methyldeconv.hpp"

#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/methods/fractions.hpp"
#include "decant/methods/trees.hpp"

namespace decant::steps {
namespace {

namespace md = io::methyldeconv;

/// Per sample: how many of the rows of `betas` it has.
Indices count_observed(Matrix betas) {
  const Matrix measured = blank_missing(betas).transposed();
  Indices counts;
  for (Index i = 0; i < measured.rows(); ++i)
    counts.push_back(static_cast<Index>(sum(measured.row(i))));
  return counts;
}

/// The shares of the children, which `under` gives as children by types, from these markers alone.
/// Missing for a sample with too few of them.
Matrix fit_split(const Matrix& signature, const Matrix& betas, const Matrix& under,
                 double least_share) {
  Matrix shares = trees::simplex_split(signature, betas, under);
  const Indices observed = count_observed(betas);
  for (Index i = 0; i < shares.rows(); ++i) {
    if (observed[i] < under.rows() ||
        static_cast<double>(observed[i]) / static_cast<double>(betas.rows()) < least_share)
      std::ranges::fill(shares.row(i), missing);
  }
  return shares;
}

/// A flat basis is a tree of one split.
md::Outcome fit(const md::Project& project, io::Basis basis, const Matrix& betas) {
  if (!project.is_tree) {
    basis.links.clear();
    for (const std::string& type : basis.signature.columns) basis.links.emplace_back("", type);
    basis.node_markers[""] = all_indices(betas.rows());
  }
  const Tree tree(basis.links, project.basis.string());
  Matrix masses(betas.columns(), tree.size(), 1.0);
  Names statuses(betas.columns(), "ok");
  for (const Index node : tree.inner_nodes()) {
    const Indices& markers = basis.node_markers[tree.names()[node]];
    const Indices& children = tree.children(node);
    Matrix shares = fit_split(basis.signature.values.pick_rows(markers), betas.pick_rows(markers),
                              tree.sums(children, tree.leaves()), project.least_share);
    for (Index i = 0; i < shares.rows(); ++i) {
      if (any_missing(shares.row(i)) && statuses[i] == "ok")
        statuses[i] = node == 0 ? "insufficient_markers" : "partial";
      if (any_missing(shares.row(i)) && node > 0)
        std::ranges::fill(shares.row(i), 1 / static_cast<double>(children.size()));
      for (Index k = 0; k < shares.columns(); ++k)
        masses(i, children[k]) = masses(i, node) * shares(i, k);
    }
  }
  return {masses.pick_columns(tree.leaves()), count_observed(betas), std::move(statuses)};
}

}  // namespace

std::string run_methyldeconv(const Context& given, const md::Flags& flags) {
  md::Project project;
  io::Basis basis;
  given.guard([&] {
    project = md::read_project(flags);
    basis = md::read_project_basis(project);
    if (given.is_root()) create_directories(project.output_dir);
  });
  Resources resources = given.resources();
  resources.scratch = project.output_dir;
  const Context context = given.with(resources);
  Matrix betas;
  context.guard([&] {
    betas = io::read_calls(context, project.samples, basis.sites, project.calls)
                .betas->read_all()
                .values;
  });
  return context.from_root([&] {
    const md::Outcome outcome = fit(project, basis, betas);
    if (2 * std::ranges::max(outcome.observed) < betas.rows()) {
      log::warning("no sample has half of the {}. The genome build may differ from the basis's",
                   count_of(betas.rows(), "marker"));
    }
    return md::write_outputs(project, basis, outcome);
  });
}

}  // namespace decant::steps
