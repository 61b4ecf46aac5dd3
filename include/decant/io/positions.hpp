#pragma once

#include "decant/core/file.hpp"
#include "decant/core/sparse.hpp"

namespace decant::io {

struct Positions {
  Names spots;
  Matrix places;       ///< Spots by axes.
  Labelling sections;  ///< Empty for one.
};

/// From a sheet, Visium's `tissue_positions.csv` or its folder, or an `.h5ad`. `spots` help to find
/// a sheet's names. Where `axes` or `section` are empty, the usual columns are looked for.
Positions read_positions(const Path& path, const Names& spots, const Names& axes,
                         const std::string& section);

}  // namespace decant::io
