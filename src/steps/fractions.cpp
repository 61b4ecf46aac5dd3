#include "decant/methods/fractions.hpp"

#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/io/reference.hpp"
#include "decant/io/tree_file.hpp"
#include "decant/methods/markers.hpp"
#include "steps/cohort.hpp"
#include "steps/declarations.hpp"
#include "steps/evidence.hpp"
#include "steps/saved_model.hpp"

namespace decant::steps {
namespace {

struct Options {
  fractions::Options method;
  trees::Options tree;
  io::BulkOptions bulk;
  io::ReferenceOptions reference;

  OptionTable table() {
    return concatenate({method.table(), tree.table(), bulk.table(), reference.table()});
  }
};

/// The fit counts the reference's columns. With cell sizes, this makes it count cells.
void count_cells(const Job& job, const io::Reference& reference, Evidence& evidence) {
  Vector sizes = job.has("cell-sizes")
                     ? io::read_cell_sizes(job.input("cell-sizes"), reference.signature.columns)
                     : reference.cell_sizes;
  if (sizes.empty()) return;
  const Matrix& signature = reference.signature.values;
  Vector per_column = io::is_per_cell(signature, reference.cell_sizes) ? reference.cell_sizes
                      : io::is_per_cell(signature, sizes)              ? sizes
                                                                       : Vector(sizes.size(), 1.0);
  // The unknown type is taken to be of average size.
  per_column.resize(evidence.types.size(), mean(per_column));
  sizes.resize(evidence.types.size(), mean(sizes));
  if (per_column != sizes) {
    std::ranges::transform(per_column, sizes, per_column.begin(), std::divides{});
    evidence.result = fractions::mapped(job.context, evidence.result, diagonal_matrix(per_column));
  }
  evidence.quantity = share_of_cells;
  evidence.cell_sizes = std::move(sizes);
}

/// No sample may claim to be surer than the reference's training proved to be on unseen ones.
fractions::Result widened(const Context& context, const fractions::Result& result,
                          const Matrix& held_out_error) {
  return fractions::collect_each(context, result.size(), result.types(), [&](Index i) {
    fractions::Estimate estimate = result[i];
    if (!estimate.exists()) return estimate;
    const Matrix covariance = estimate.covariance();
    double stated = 0;
    double proved = 0;
    for (Index j = 0; j < held_out_error.rows(); ++j) {
      stated += covariance(j, j);
      proved += held_out_error(j, j);
    }
    if (!(proved > stated)) return estimate;
    if (estimate.bias.rows() == 0) estimate.bias = Matrix(result.types(), result.types());
    for (Index j = 0; j < held_out_error.rows(); ++j)
      add_scaled(estimate.bias.row(j).first(held_out_error.columns()), held_out_error.row(j),
                 1 - stated / proved);
    return estimate;
  });
}

Names type_names(Names types, bool with_unknown) {
  if (!with_unknown) return types;
  std::string name = "unknown";
  while (std::ranges::count(types, name) > 0) name += "_other";
  types.push_back(name);
  return types;
}

SampleColumn flag_misfits(const Evidence& evidence, double limit) {
  const fractions::Result& result = evidence.result;
  return flag_column(
      evidence.samples,
      indices_where(result.size(), [&](Index i) { return result.scatter[i] > limit; }), "misfit",
      "being bad or holding a type that the reference lacks (see --unknown)");
}

Lineage read_lineage(const Job& job, const Options& options, const io::Reference& reference,
                     const Names& types) {
  if (job.has("tree"))
    return io::lineage_of(io::read_links(job.input("tree"), options.reference.analyte), types,
                          job.input("tree"));
  return reference.links.empty() ? Lineage()
                                 : io::lineage_of(reference.links, types, job.input("reference"));
}

void run(const Job& job, const Options& options) {
  const io::Reference reference = io::read_reference(job.context, job.input("reference"),
                                                     options.reference, options.bulk.assay);
  const Names& types = reference.signature.columns;
  Evidence evidence{.types = type_names(types, options.method.unknown)};
  const Lineage lineage = read_lineage(job, options, reference, evidence.types);
  io::Bulk bulk = read_cohort(job, options.bulk, reference);
  if (options.method.method == "simplex") scale_as_in_training(bulk, reference);
  if (bulk.assay != Assay::rna && job.has("cell-sizes"))
    throw InputError("methylation already counts cells. Leave out --cell-sizes.");
  const Names& features = bulk.values->features();
  const auto shared = [&](const Matrix& values) {
    return values.rows() > 0 ? values.pick_rows(bulk.found) : values;
  };
  const Matrix signature = shared(reference.signature.values);
  fractions::Problem problem{*bulk.values, signature, bulk.assay, job.seed};
  problem.donor_variance = shared(reference.donor_variance);
  problem.error = shared(reference.error);
  problem.depth = bulk.depth;
  if (!reference.importance.empty()) problem.importance = pick(reference.importance, bulk.found);
  problem.is_trained = !reference.noise.empty();
  if (problem.is_trained) problem.noise = pick(reference.noise, bulk.found);
  Covariances covariances;
  if (options.method.method == "gls") {
    covariances = read_covariances(job.context, job.input("reference"), features, types);
    problem.covariances = &covariances;
  }

  const bool has_tree = lineage.tree.size() > 0;
  const std::string purpose = model_purpose(reference.signature, lineage.tree, options.method);
  SavedModel saved =
      job.has("model") ? read_model(job.input("model"), features, lineage.tree.size(), purpose)
      : has_tree       ? SavedModel{trees::learn(job.context, problem, lineage, options.method)}
                       : SavedModel{{fractions::learn(job.context, problem, options.method)}};
  trees::Result fitted =
      has_tree
          ? trees::fit(job.context, problem, lineage, options.method, options.tree, saved.model)
          : trees::Result{fractions::fit(job.context, problem, options.method, saved.model.flat)};
  evidence.samples = bulk.values->samples();
  evidence.result = std::move(fitted.leaves);
  if (reference.held_out_error.rows() > 0)
    evidence.result = widened(job.context, evidence.result, reference.held_out_error);
  evidence.quantity = bulk.assay == Assay::rna ? share_of_rna : share_of_cells;
  if (!job.has("model")) saved.scatter_limit = fractions::scatter_limit(evidence.result);
  if (bulk.assay == Assay::rna) count_cells(job, reference, evidence);
  for (const auto& [j, k] : markers::near_identical_types(signature)) {
    log::warning("{} and {} are nearly identical in the reference; trust only their sum", types[j],
                 types[k]);
  }
  std::vector<SampleColumn> columns{flag_misfits(evidence, saved.scatter_limit)};
  if (has_tree) {
    columns.push_back({{"resolved_level"}, {fitted.levels.begin(), fitted.levels.end()}});
    write_nodes(job.output, evidence, lineage);
  }
  write_evidence(job.output, evidence, columns);
  write_model(job.output, saved, features, purpose);
}

}  // namespace

Step fractions_step() {
  constexpr auto optional = Input::Count::optional;
  return make_step(
      {.name = "fractions",
       .revision = 2,
       .summary = "Estimate each sample's cell-type fractions, with 95% intervals.",
       .inputs = with_bulk_inputs(
           {{"reference", "A signature (features by types), or a folder with one."},
            {"tree",
             "A lineage of the types: parent and child, Newick, or a MethylDeconv hierarchy.",
             optional},
            {"depth", "Like the bulk: the reads behind each beta.", Input::Count::any},
            {"cell-sizes", "A table of type and RNA per cell, to report shares of cells.",
             optional},
            {"model", "An earlier run's folder: apply what it learnt, and learn nothing.",
             optional},
            {"gene-lengths", "A table or GTF by which to convert counts for a TPM reference.",
             optional}}),
       .tables = with_evidence_tables({"nodes.tsv", "nodes_lower.tsv", "nodes_upper.tsv"})},
      run);
}

}  // namespace decant::steps
