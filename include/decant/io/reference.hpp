#pragma once

#include "decant/core/options.hpp"
#include "decant/io/matrix_file.hpp"

namespace decant::io {

struct ReferenceOptions {
  std::string scale = "auto";

  OptionTable table();
};

/// Features by types, from a table, a step's folder or a folder with `signature.tsv`. `assay` is
/// as the user declared it.
Table read_signature(const Context& context, const Path& path, const ReferenceOptions& options,
                     const std::string& assay);

/// A square table, with its columns in the order of its rows. Collective.
SourcePtr read_covariance(const Context& context, const Path& path);

}  // namespace decant::io
