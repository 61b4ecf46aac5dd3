// The chunked matrix that `import` and `simulate` write.
#include "decant/io/result.hpp"
#include "io/formats/format.hpp"

namespace decant::io {
namespace {

std::optional<MatrixFile> read_store(const Probe& probe) {
  if (!probe.lines.empty() || !Result::exists(probe.path)) return {};
  return Result(probe.path).matrix(probe.request.layer.empty() ? "bulk" : probe.request.layer);
}

const Registered store(Registered::own, "store", read_store);

}  // namespace
}  // namespace decant::io
