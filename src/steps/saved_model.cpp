#include "steps/saved_model.hpp"

#include "decant/core/error.hpp"
#include "decant/core/hash.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/io/matching.hpp"
#include "decant/io/result.hpp"

namespace decant::steps {

std::string model_purpose(const Table& signature, const fractions::Options& options) {
  const auto bytes = bytes_of(std::span(signature.values.values()));
  return fmt::format("--method {} --unknown {} and the reference {}", options.method,
                     options.unknown, digest({bytes.data(), bytes.size()}).substr(0, 12));
}

void write_model(io::Output& output, const SavedModel& saved, const Names& features,
                 const std::string& purpose) {
  const fractions::Model& model = saved.model;
  output.store("model/purpose", Names{purpose});
  output.store("model/features", Table{pick(features, model.features),
                                       fractions::Model::column_names(), model.values});
  output.store(
      "model/cohort",
      Table{{"background", "mismatch", "dispersion", "scatter_limit"},
            {"value"},
            {4, 1, {model.background, model.mismatch, model.dispersion, saved.scatter_limit}}});
}

SavedModel read_model(const Path& folder, const Names& features, const std::string& purpose) {
  const io::Result stored(folder);
  if (const Names own = stored.strings("model/purpose"); own != Names{purpose}) {
    throw InputError(
        "{}: was learnt for {}, but this run has {}. Use the same, or leave out --model.",
        folder.string(), join(own, ""), purpose);
  }
  const Table table = stored.table("model/features");
  const Vector cohort = stored.table("model/cohort").values.take_values();
  const Indices places = io::match_names(table.rows, features);
  const Indices kept = indices_where(std::ssize(places), [&](Index g) { return places[g] >= 0; });
  if (kept.empty() || table.columns != fractions::Model::column_names()) {
    throw InputError("{}: its model has none of this cohort's features. Leave out --model.",
                     folder.string());
  }
  log::notice("applying the model of {}; the bulk has {} of its {}", folder.string(), kept.size(),
              count_of(std::ssize(places), "feature"));
  return {
      {pick(places, kept), table.values.pick_rows(kept), cohort.at(0), cohort.at(1), cohort.at(2)},
      cohort.at(3)};
}

}  // namespace decant::steps
