#pragma once

#include "decant/core/sparse.hpp"
#include "io/formats/format.hpp"

namespace decant::io {

/// The names of a matrix that is stored some other way than as rows of text.
struct Axes {
  Names features;
  Names aliases;  ///< Per feature, or empty.
  std::function<Names()> samples;
  /// Per feature, or empty. Where some are "Gene Expression", the others are left out.
  Names kinds;
};

/// Builds the wanted rows of a matrix, stretch by stretch on all ranks and threads; or, if the
/// request is for an atlas, fills that and returns no values. Values for one cell add up. A cell
/// outside the matrix or a bad value is an InputError. Collective.
MatrixFile assemble(const Probe& probe, const Axes& axes, SparseSource source);

/// The HDF5 `group` of `data`, `indices` and `indptr`, as SciPy lays them out.
SparseSource compressed_source(const Probe& probe, const std::string& group, Index features,
                               Index samples, bool by_sample);

}  // namespace decant::io
