#include "decant/io/reference.hpp"

#include <set>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/io/bulk.hpp"
#include "decant/io/matching.hpp"
#include "decant/io/result.hpp"
#include "io/scales.hpp"

namespace decant::io {
namespace {

Path signature_file(const Path& path) {
  if (!is_directory(path)) return path;
  if (Path file = find_table(path, "signature"); !file.empty()) return file;
  throw InputError("{}: holds no signature.tsv. Give a signature table, or a folder with one.",
                   path.string());
}

Table complete_rows(const Table& table, const Path& file) {
  const Indices complete = indices_where(
      std::ssize(table.rows), [&](Index i) { return !any_missing(table.values.row(i)); });
  if (complete.empty()) {
    throw InputError("{}: no feature has a value for every type. Remove the empty columns.",
                     file.string());
  }
  if (complete.size() < table.rows.size()) {
    log::notice("{}: left out {} with a missing value", file.string(),
                count_of(std::ssize(table.rows) - std::ssize(complete), "feature"));
  }
  return table.pick_rows(complete);
}

}  // namespace

OptionTable ReferenceOptions::table() {
  return {{"reference-scale", &scale, "The scale of the reference's values, as for the bulk.",
           one_of(scale_names())}};
}

Table read_signature(const Context& context, const Path& path, const ReferenceOptions& options,
                     const std::string& assay) {
  if (Result::exists(path)) {
    const Result result(path);
    return complete_rows(result.table(result.has("means") ? "means" : "signature"), path);
  }
  const Path file = signature_file(path);
  ReadRequest request;
  if (options.scale == "auto") {
    request.negative_remedy = "Correct it; or, for logarithms, declare --reference-scale.";
  }
  MatrixFile matrix = read_matrix(context.alone(), file, request);
  // Fewer features than types could not be fitted, so such a table has the types in rows.
  if (matrix.values->sample_count() > 4 * matrix.values->feature_count()) {
    log::notice("{}: read with types in rows", file.string());
    matrix = {transposed(matrix.values)};
  }
  matrix.values = on_linear_scale(matrix.values, options.scale);
  if (const ValueProfile profile(*matrix.values);
      options.scale == "auto" && profile.looks_logged(false) && profile.largest() > 8) {
    throw InputError(
        "{}: looks log-scaled (its values reach only {:.3g}). Declare it with --reference-scale: "
        "log2+1, log2, ln+1 or, if it is, linear.",
        file.string(), profile.largest());
  }
  const Assay kind = choose_assay(assay, *matrix.values);
  return complete_rows(merge_repeats(std::move(matrix), kind, file).values->read_all(), file);
}

SourcePtr read_covariance(const Context& context, const Path& path) {
  const SourcePtr source = read_matrix(context, path).values;
  const Indices columns = match_names(source->features(), source->samples(), "gene");
  if (source->feature_count() != source->sample_count() ||
      std::set(columns.begin(), columns.end()).size() != columns.size() ||
      std::ranges::count(columns, -1) > 0) {
    throw InputError(
        "{}: has the rows {} and the columns {}. A covariance has the same names on both, once "
        "each.",
        path.string(), list_some(source->features(), 3), list_some(source->samples(), 3));
  }
  return pick_samples(source, columns);
}

}  // namespace decant::io
