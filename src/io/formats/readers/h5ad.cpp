// AnnData: observations by variables, dense or compressed either way, in the encodings of 0.6 on.
#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "io/formats/assemble.hpp"
#include "io/hdf5/reader.hpp"

namespace decant::io {
namespace {

/// `obs` or `var`: a group of columns or, up to 0.6, one dataset of records.
class Frame {
 public:
  Frame(const Hdf5Reader& file, std::string name) : file_(file), name_(std::move(name)) {}

  Names index() const {
    const Names given = file_.string_attribute(name_, "_index");
    for (const std::string& heading : {given.empty() ? "_index" : given[0], std::string("index")}) {
      if (Names names = column(heading); !names.empty()) return names;
    }
    throw InputError("{}: {} has no names. Write the file anew.", file_.path().string(), name_);
  }

  /// Empty if there is no such column.
  Names column(const std::string& heading) const {
    if (!file_.is_group(name_))
      return decode(file_.field(name_, heading), "uns/" + heading + "_categories");
    const std::string path = name_ + "/" + heading;
    if (!file_.has(path)) return {};
    if (file_.has(path + "/codes"))
      return decode(file_.strings(path + "/codes"), path + "/categories");
    return decode(text(path), name_ + "/__categories/" + heading);
  }

 private:
  Names text(const std::string& path) const {
    if (!file_.is_group(path)) return file_.strings(path);
    return file_.strings(path + "/values");  // masked entries are empty
  }

  Names decode(Names codes, const std::string& categories) const {
    if (!file_.has(categories)) return codes;
    const Names labels = text(categories);
    for (std::string& code : codes) {
      const double place = parse_number(code).value_or(-1);
      code = place >= 0 && place < static_cast<double>(labels.size())
                 ? labels[static_cast<size_t>(place)]
                 : "";
    }
    return codes;
  }

  const Hdf5Reader& file_;
  std::string name_;
};

struct Layer {
  std::string matrix;
  std::string variables;
};

bool holds_counts(const Hdf5Reader& file, const std::string& matrix) {
  constexpr Index probed = 1 << 16;
  Vector values;
  if (file.is_group(matrix)) {
    values =
        file.numbers(matrix + "/data", {0, std::min(probed, file.shape(matrix + "/data", 1)[0])});
  } else {
    const Indices shape = file.shape(matrix, 2);
    values = file.matrix(matrix, {0, std::min<Index>(shape[0], 8)}, {0, std::min(shape[1], probed)})
                 .take_values();
  }
  return std::ranges::none_of(values,
                              [](double value) { return value < 0 || value > std::floor(value); });
}

/// Counts, wherever they are; failing that, the least processed values.
Layer choose_layer(const Probe& probe, bool& is_logged) {
  const Hdf5Reader& file = *probe.hdf5;
  std::vector<Layer> layers{{"layers/counts", "var"},
                            {"raw/X", "raw/var"},
                            {"raw.X", "raw.var"},
                            {"layers/raw_counts", "var"},
                            {"X", "var"}};
  std::erase_if(layers, [&](const Layer& layer) { return !file.has(layer.matrix); });
  if (layers.empty())
    throw InputError("{}: has no X. Write the file with its matrix.", probe.path.string());
  const auto counts = std::ranges::find_if(layers, [&](const Layer& layer) {
    return layer.matrix == "layers/counts" || holds_counts(file, layer.matrix);
  });
  if (counts != layers.end()) {
    log::notice("{}: took the counts in {}", probe.path.string(), counts->matrix);
    return *counts;
  }
  is_logged = file.has("uns/log1p");
  log::warning("{}: holds no counts; took the processed values in {}", probe.path.string(),
               layers[0].matrix);
  return layers[0];
}

MatrixFile read_layer(const Probe& probe, const Axes& axes, const std::string& matrix) {
  const Hdf5Reader& file = *probe.hdf5;
  const Index features = std::ssize(axes.features);
  const Indices expected{std::ssize(axes.samples), features};
  if (!file.is_group(matrix)) {
    check_shape(probe, file.shape(matrix, 2), expected);
    return assemble(probe, axes, true, [&](Range samples, Slab& slab) {
      const Matrix values = file.matrix(matrix, samples, {0, features});
      for (Index i = 0; i < samples.size(); ++i) {
        for (Index g = 0; g < features; ++g) slab.add(samples.begin + i, g, values(i, g));
      }
    });
  }
  Names encoding = file.string_attribute(matrix, "encoding-type");
  const bool is_old = encoding.empty();
  if (is_old) encoding = file.string_attribute(matrix, "h5sparse_format");
  if (encoding.empty() || !(encoding[0].starts_with("csr") || encoding[0].starts_with("csc"))) {
    throw InputError("{}: {} is neither dense, CSR nor CSC. Write it as one of these.",
                     probe.path.string(), matrix);
  }
  check_shape(probe, file.integer_attribute(matrix, is_old ? "h5sparse_shape" : "shape"), expected);
  return assemble_compressed(probe, axes, encoding[0].starts_with("csr"), matrix);
}

std::optional<MatrixFile> read_h5ad(const Probe& probe) {
  if (!probe.hdf5 || !probe.hdf5->has("obs") || !probe.hdf5->has("var")) return {};
  bool is_logged = false;
  const Layer layer = choose_layer(probe, is_logged);
  const Frame variables(*probe.hdf5, layer.variables);
  Axes axes{.features = variables.index(),
            .samples = Frame(*probe.hdf5, "obs").index(),
            .kinds = variables.column("feature_types")};
  for (const char* heading :
       {"feature_name", "gene_symbols", "gene_symbol", "gene_name", "symbol", "gene_ids"}) {
    if (axes.aliases.empty()) axes.aliases = variables.column(heading);
  }
  MatrixFile matrix = read_layer(probe, axes, layer.matrix);
  matrix.known_logged = is_logged;
  return matrix;
}

const Registered h5ad(Registered::specific, "AnnData", read_h5ad);

}  // namespace
}  // namespace decant::io
