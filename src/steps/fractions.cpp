#include "decant/methods/fractions.hpp"

#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/io/matching.hpp"
#include "decant/io/reference.hpp"
#include "decant/io/result.hpp"
#include "decant/parallel/blocked_source.hpp"
#include "steps/declarations.hpp"

namespace decant::steps {
namespace {

struct Options {
  fractions::Options method;
  io::BulkOptions bulk;
  io::ReferenceOptions reference;

  OptionTable table() { return concatenate({method.table(), bulk.table(), reference.table()}); }
};

/// A type's markers are the features in which it stands furthest from the rest.
void report_overlap(const Table& signature, const Indices& found) {
  const Index types = signature.values.columns();
  log::notice("using {} of the reference's {}", found.size(),
              count_of(signature.values.rows(), "feature"));
  if (2 * std::ssize(found) >= signature.values.rows()) return;
  Indices counts(types);
  for (const Index g : found) {
    const auto row = signature.values.row(g);
    const double centre = mean(row);
    ++counts[std::ranges::max_element(row, {}, [&](double x) { return std::abs(x - centre); }) -
             row.begin()];
  }
  Names parts;
  for (Index j = 0; j < types; ++j)
    parts.push_back(fmt::format("{} {}", signature.columns[j], counts[j]));
  log::warning("the bulk has under half of the reference's features. Markers left per type: {}",
               join(parts, ", "));
}

/// Turns counts into reads per kilobase, and leaves out of `found` the genes without a length.
void divide_by_lengths(io::Bulk& bulk, const Path& file, const io::GeneMap& map) {
  const io::FeatureMatcher matcher(bulk.values->features(), map);
  Vector lengths(bulk.values->feature_count());
  for (const auto& [gene, bases] : io::read_gene_lengths(file)) {
    const Index g = matcher.find(gene).position;
    if (g >= 0 && bases > lengths[g]) lengths[g] = bases;
  }
  const auto dropped = std::erase_if(bulk.found, [&](Index g) { return lengths[g] == 0; });
  if (bulk.found.empty()) {
    throw InputError("{}: has a length for none of the genes {}. Give a --gene-map.", file.string(),
                     list_some(bulk.values->features(), 3));
  }
  log::notice("divided counts by gene lengths; {} had none",
              count_of(static_cast<Index>(dropped), "gene"));
  bulk.values = transformed(bulk.values, [lengths](Matrix& values, Range genes, Range) {
    for (Index g = genes.begin; g < genes.end; ++g)
      scale(values.row(g - genes.begin), 1000 / lengths[g]);
  });
}

bool is_per_million(const Matrix& signature) {
  return std::ranges::all_of(all_indices(signature.columns()), [&](Index j) {
    return std::abs(sum(signature.column(j)) / 1e6 - 1) < 0.01;
  });
}

void write(io::Output& output, const fractions::Result& result, const Names& samples,
           const Names& types) {
  output.table("fractions", "sample", {samples, types, result.fractions});
  output.table("lower", "sample", {samples, types, result.lower});
  output.table("upper", "sample", {samples, types, result.upper});
  output.store("evidence/unconstrained", Table{samples, types, result.unconstrained});
  Names pairs;
  for (size_t j = 0; j < types.size(); ++j) {
    for (size_t k = 0; k <= j; ++k) pairs.push_back(types[j] + " x " + types[k]);
  }
  output.store("evidence/information", Table{samples, pairs, result.information});

  Matrix rows;
  std::map<fractions::Status, Names> by_status;
  for (size_t i = 0; i < samples.size(); ++i) {
    rows.append_row(Vector{static_cast<double>(i), static_cast<double>(result.status[i]),
                           static_cast<double>(result.features_used[i]), result.misfit[i]});
    if (result.status[i] != fractions::Status::ok)
      by_status[result.status[i]].push_back(samples[i]);
  }
  output.records(
      "samples",
      {{"sample", samples}, {"status", fractions::status_names()}, {"features_used"}, {"misfit"}},
      rows);
  for (const auto& [status, names] : by_status) {
    log::warning("{} with status {}: {}", count_of(std::ssize(names), "sample"),
                 fractions::status_names()[static_cast<size_t>(status)], list_some(names));
  }
}

void run(const Job& job, const Options& options) {
  const Table reference = io::read_signature(job.context, job.input("reference"), options.reference,
                                             options.bulk.assay);
  io::BulkRequest request = bulk_request(job, options.bulk);
  request.reference = &reference;
  request.reference_file = job.input("reference");
  io::Bulk bulk = io::read_bulk(job.context, request);
  if (job.has("gene-lengths")) {
    divide_by_lengths(bulk, job.input("gene-lengths"), request.map);
  } else if (bulk.is_whole && is_per_million(reference.values)) {
    log::notice(
        "the bulk holds counts and the reference is per million. If it is TPM, give "
        "--gene-lengths");
  }
  report_overlap(reference, bulk.found);
  SourcePtr shared = pick_features(bulk.values, bulk.found);
  // A store's scattered rows are quick to read whole, but not sample by sample.
  if (std::ranges::any_of(request.files, io::Result::exists)) shared = cached(job.context, *shared);
  const Matrix signature = reference.values.pick_rows(bulk.found);
  fractions::Problem problem{*shared, signature, bulk.assay, job.seed};
  Covariances covariances;
  if (options.method.method == "gls") {
    covariances = read_covariances(job.context, job.input("reference"), shared->features(),
                                   reference.columns);
    problem.covariances = &covariances;
  }
  const fractions::Result result = fractions::fit(job.context, problem, options.method);
  for (const auto& [j, k] : fractions::near_identical_types(signature)) {
    log::warning("{} and {} are nearly identical in the reference; trust only their sum",
                 reference.columns[j], reference.columns[k]);
  }
  write(job.output, result, shared->samples(), reference.columns);
  job.output.store("quantity", Names{bulk.assay == Assay::rna ? "share of RNA" : "share of cells"});
}

}  // namespace

Step fractions_step() {
  return make_step(
      {.name = "fractions",
       .summary = "Estimate each sample's cell-type fractions, with 95% intervals.",
       .inputs = with_bulk_inputs(
           {{"reference", "A signature (features by types), or a folder with one."},
            {"gene-lengths", "A table or GTF by which to convert counts for a TPM reference.",
             Input::Count::optional}}),
       .tables = {"fractions.tsv", "lower.tsv", "upper.tsv", "samples.tsv"}},
      run);
}

}  // namespace decant::steps
