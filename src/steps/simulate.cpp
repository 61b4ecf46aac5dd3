#include "decant/methods/simulate.hpp"

#include "decant/core/sparse.hpp"
#include "steps/declarations.hpp"

namespace decant::steps {
namespace {

struct Options {
  simulate::Options model;
  bool text = true;

  OptionTable table() {
    return concatenate({model.table(), {{"text", &text, "Write bulk.tsv as well as the store."}}});
  }
};

void run(const Job& job, const Options& options) {
  const simulate::Cohort cohort = simulate::draw(job.context, options.model, job.seed);
  io::Output& output = job.output;
  output.store("bulk", {.values = cohort.bulk, .known_linear = true});
  if (options.text) output.text("bulk", "gene", *cohort.bulk);
  output.store("profiles", cohort.profiles);
  output.table("signature", "gene", cohort.signature);
  output.table("fractions", "sample", cohort.fractions);
  output.table("measured", "sample", cohort.measured);
  output.table("samples", "sample", cohort.samples);
  output.table("types", "type", cohort.types);
  if (const Index count = std::ssize(cohort.measured.rows); count < options.model.samples) {
    output.table("held_out", "sample",
                 cohort.fractions.pick_rows(
                     indices_where(options.model.samples, [&](Index i) { return i >= count; })));
  }
  Names parents;
  Names children;
  Matrix links;
  for (const auto& [parent, child] : cohort.tree) {
    links.append_row(record(links.rows(), links.rows()));
    parents.push_back(parent);
    children.push_back(child);
  }
  const Labelling families = Labelling::of(parents);
  for (Index k = 0; k < links.rows(); ++k) links(k, 0) = families.codes[k];
  output.records("tree", {{"parent", families.labels}, {"child", children}}, links);
  Matrix rows;
  for (const Edge& edge : cohort.edges.edges) {
    rows.append_row(Vector{1.0 * edge.type, 1.0 * edge.source, 1.0 * edge.target, edge.weight,
                           edge.direct ? 1.0 : 0.0});
  }
  const Names& genes = cohort.edges.genes;
  output.records("edges",
                 {{"type", cohort.edges.types},
                  {"source", genes},
                  {"target", genes},
                  {"correlation"},
                  {"direct"}},
                 rows);
}

}  // namespace

Step simulate_step() {
  return make_step(
      {.name = "simulate",
       .revision = 2,
       .summary =
           "Draw a cohort with its truth. The folder serves as --bulk, --reference and --truth.",
       .tables = {"bulk.tsv", "signature.tsv", "fractions.tsv", "measured.tsv", "samples.tsv",
                  "edges.tsv", "types.tsv", "held_out.tsv", "tree.tsv"}},
      run);
}

}  // namespace decant::steps
