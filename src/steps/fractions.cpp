#include "decant/methods/fractions.hpp"

#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/io/matching.hpp"
#include "decant/io/reference.hpp"
#include "decant/io/result.hpp"
#include "decant/methods/markers.hpp"
#include "decant/parallel/blocked_source.hpp"
#include "steps/declarations.hpp"
#include "steps/evidence.hpp"
#include "steps/saved_model.hpp"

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

/// The bulk, with the reference's features.
io::Bulk read_cohort(const Job& job, const Options& options, const io::Reference& reference) {
  io::BulkRequest request = bulk_request(job, options.bulk);
  request.reference = &reference.signature;
  request.reference_file = job.input("reference");
  for (size_t g = 0; g < reference.aliases.size(); ++g)
    request.map.add(reference.signature.rows[g], reference.aliases[g]);
  io::Bulk bulk = io::read_bulk(job.context, request);
  if (job.has("gene-lengths")) {
    divide_by_lengths(bulk, job.input("gene-lengths"), request.map);
  } else if (bulk.is_whole && is_per_million(reference.signature.values)) {
    log::notice(
        "the bulk holds counts and the reference is per million. If it is TPM, give "
        "--gene-lengths");
  }
  report_overlap(reference.signature, bulk.found);
  bulk.values = pick_features(bulk.values, bulk.found);
  // A store's scattered rows are quick to read whole, but not sample by sample.
  if (std::ranges::any_of(request.files, io::Result::exists))
    bulk.values = cached(job.context, *bulk.values);
  return bulk;
}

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

void run(const Job& job, const Options& options) {
  const io::Reference reference = io::read_reference(job.context, job.input("reference"),
                                                     options.reference, options.bulk.assay);
  const Names& types = reference.signature.columns;
  const io::Bulk bulk = read_cohort(job, options, reference);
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
  if (!reference.importance.empty()) problem.importance = pick(reference.importance, bulk.found);
  Covariances covariances;
  if (options.method.method == "gls") {
    covariances = read_covariances(job.context, job.input("reference"), features, types);
    problem.covariances = &covariances;
  }

  const std::string purpose = model_purpose(reference.signature, options.method);
  SavedModel saved = job.has("model")
                         ? read_model(job.input("model"), features, purpose)
                         : SavedModel{fractions::learn(job.context, problem, options.method)};
  Evidence evidence{bulk.values->samples(), type_names(types, options.method.unknown),
                    fractions::fit(job.context, problem, options.method, saved.model),
                    bulk.assay == Assay::rna ? share_of_rna : share_of_cells};
  if (!job.has("model")) saved.scatter_limit = fractions::scatter_limit(evidence.result);
  if (bulk.assay == Assay::rna) count_cells(job, reference, evidence);
  for (const auto& [j, k] : markers::near_identical_types(signature)) {
    log::warning("{} and {} are nearly identical in the reference; trust only their sum", types[j],
                 types[k]);
  }
  write_evidence(job.output, evidence, {flag_misfits(evidence, saved.scatter_limit)});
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
            {"cell-sizes", "A table of type and RNA per cell, to report shares of cells.",
             optional},
            {"model", "An earlier run's folder: apply what it learnt, and learn nothing.",
             optional},
            {"gene-lengths", "A table or GTF by which to convert counts for a TPM reference.",
             optional}}),
       .tables = with_evidence_tables()},
      run);
}

}  // namespace decant::steps
