#pragma once

#include "decant/core/sparse.hpp"
#include "decant/parallel/context.hpp"

namespace decant::io {

/// Single cells in a file. Nothing of the size of the matrix, and no text per cell, is held.
struct Atlas {
  SparseSource counts;
  Names features;
  Names aliases;  ///< A second name per feature, or empty.
  Indices genes;  ///< The features that are genes and have a name.
  std::function<Names()> cell_names;
  Names columns;  ///< What the file itself says of each cell.
  std::function<Labelling(const std::string&)> column;
  bool known_logged = false;
};

/// Opens AnnData, 10x's HDF5 or Matrix Market, or any table of genes by cells. Unless a `layer` is
/// named, the counts are taken wherever they are. `scale` is as for the bulk. Collective.
Atlas read_atlas(const Context& context, const Path& path, const std::string& layer = {},
                 const std::string& scale = "auto");

}  // namespace decant::io
