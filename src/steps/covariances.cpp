#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/text.hpp"
#include "decant/io/matching.hpp"
#include "decant/io/reference.hpp"
#include "decant/io/result.hpp"
#include "decant/methods/precision.hpp"
#include "decant/methods/reference.hpp"
#include "steps/declarations.hpp"

namespace decant::steps {
namespace {

Covariances from_result(const Context& context, const io::Result& result, const Names& features,
                        Index types) {
  const Table noise = result.table("noise");
  const Indices places = io::match_names(features, noise.rows);
  const Index genes = noise.values.rows();
  std::vector<std::vector<Edge>> entries(types);
  if (result.has("precision")) {
    const Matrix rows = result.records("precision", {"type", "source", "target", "precision"},
                                       {0, result.record_count("precision", "precision")});
    for (Index i = 0; i < rows.rows(); ++i) {
      entries.at(static_cast<size_t>(rows(i, 0)))
          .push_back(
              {0, static_cast<int>(rows(i, 1)), static_cast<int>(rows(i, 2)), true, rows(i, 3)});
    }
  } else {
    const Matrix variances = result.table("variances").values;
    for (int g = 0; g < genes; ++g) {
      for (Index j = 0; j < types; ++j) {
        if (variances(g, j) > 0) entries[j].push_back({0, g, g, true, 1 / variances(g, j)});
      }
    }
  }
  Covariances covariances{.noise = pick(noise.values.column(0), places)};
  for (const auto& own : entries)
    covariances.types.push_back(precision::covariance_of(context, own, genes).pick(places, genes));
  return covariances;
}

/// Between donors; for a type seen in one, between its cells.
Covariances from_reference(const io::Result& result, const Names& features) {
  const Table between_donors = result.table("variance");
  const Indices places = io::match_names(features, between_donors.rows);
  const Matrix between_cells = result.table("cell_variance").values;
  const Matrix means = result.table("signature").values.pick_rows(places);
  // Few donors can agree on a gene by chance, so no gene is taken to vary by under a tenth.
  Covariances covariances;
  const double low = 1e-3 * mean(means.values());
  for (Index g = 0; g < means.rows(); ++g)
    covariances.noise.push_back(std::pow(0.1 * mean(means.row(g)) + low, 2));
  for (Index j = 0; j < means.columns(); ++j) {
    const bool has_donors = !any_missing(between_donors.values.column(j));
    Vector variances = (has_donors ? between_donors.values : between_cells).column(j);
    for (double& variance : variances) variance = std::fmax(variance, 0);
    const Table all = result.table(has_donors || !result.has("loadings/cells") ? "loadings/donors"
                                                                               : "loadings/cells");
    const Indices own = indices_where(
        std::ssize(all.rows), [&](Index k) { return all.rows[k] == between_donors.columns[j]; });
    covariances.types.push_back(
        reference::covariance_of(variances, io::match_names(all.columns, between_donors.rows),
                                 all.values.pick_rows(own))
            .pick(places, std::ssize(variances)));
  }
  return covariances;
}

}  // namespace

Covariances read_covariances(const Context& context, const Path& reference, const Names& features,
                             const Names& types) {
  if (io::Result::exists(reference) && io::Result(reference).has("loadings"))
    return from_reference(io::Result(reference), features);
  if (io::Result::exists(reference) && io::Result(reference).has("noise")) {
    return from_result(context, io::Result(reference), features, std::ssize(types));
  }
  Covariances covariances{.noise = Vector(features.size())};
  for (const std::string& type : types) {
    const Path file = find_table(reference / "covariance", type);
    if (file.empty()) {
      throw InputError(
          "{}: has no covariance for {}. Give a folder from precision, or one with "
          "covariance/<type>.tsv.",
          reference.string(), excerpt(type));
    }
    const SourcePtr source = io::read_covariance(context.alone(), file);
    const Indices places = io::match_names(features, source->features());
    if (const auto absent = std::ranges::find(places, -1); absent != places.end()) {
      throw InputError("{}: lacks {}. Give it the signature's features.", file.string(),
                       excerpt(features[absent - places.begin()]));
    }
    Matrix values = pick_samples(pick_features(source, places), places)->read_all().values;
    covariances.types.push_back({{{all_indices(std::ssize(features)), std::move(values)}}});
  }
  return covariances;
}

}  // namespace decant::steps
