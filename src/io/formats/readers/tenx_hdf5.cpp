// Cell Ranger's HDF5: one group, compressed by barcode. Before version 3 it is named for the
// genome.
#include "decant/core/error.hpp"
#include "decant/core/text.hpp"
#include "io/formats/assemble.hpp"
#include "io/hdf5/reader.hpp"

namespace decant::io {
namespace {

std::optional<MatrixFile> read_tenx(const Probe& probe) {
  if (!probe.hdf5) return {};
  const Hdf5Reader& file = *probe.hdf5;
  Names groups = file.children("/");
  std::erase_if(groups, [&](const std::string& name) {
    return !file.has(name + "/barcodes") || !file.has(name + "/indptr");
  });
  if (groups.empty()) return {};
  if (groups.size() > 1) {
    throw InputError("{}: holds several genomes ({}). Write a file with one.", probe.path.string(),
                     list_some(groups));
  }
  const std::string& group = groups[0];
  const auto list = [&](const char* current, const char* older) {
    const std::string name = group + (file.has(group + "/features") ? current : older);
    return file.has(name) ? file.strings(name) : Names();
  };
  const Axes axes{list("/features/id", "/genes"), list("/features/name", "/gene_names"),
                  [own = probe.hdf5, group] { return own->strings(group + "/barcodes"); },
                  list("/features/feature_type", "/feature_type")};
  const Indices shape{std::ssize(axes.features), file.length(group + "/barcodes")};
  check_shape(probe, file.integers(group + "/shape"), shape);
  return assemble(probe, axes, compressed_source(probe, group, shape[0], shape[1], true));
}

const Registered tenx(Registered::specific, "10x HDF5", read_tenx);

}  // namespace
}  // namespace decant::io
