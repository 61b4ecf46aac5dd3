#pragma once

#include "io/formats/format.hpp"

namespace decant::io {

/// The names of a matrix that is stored some other way than as rows of text.
struct Axes {
  Names features;
  Names aliases;  ///< Per feature, or empty.
  Names samples;
  /// Per feature, or empty. Where some are "Gene Expression", the others are left out.
  Names kinds;
};

/// Receives the values of a stretch of the axis by which a file is ordered; the others are zero.
class Slab {
 public:
  Slab(const Probe& probe, const Axes& axes, const Indices& places, Index kept, bool by_sample,
       Range stretch);

  /// Values for one cell add up. Throws InputError for a cell outside the matrix or a bad value.
  void add(Index major, Index minor, double value);
  Matrix take() && { return std::move(values_); }

 private:
  const Probe& probe_;
  const Axes& axes_;
  const Indices& places_;
  bool by_sample_;
  Range stretch_;
  Index first_place_ = 0;
  Matrix values_;
};

/// Builds the wanted rows of a matrix, stretch by stretch on all ranks and threads. Collective.
MatrixFile assemble(const Probe& probe, const Axes& axes, bool by_sample,
                    const std::function<void(Range, Slab&)>& fill);

/// The same from the HDF5 `group` of `data`, `indices` and `indptr`, as SciPy lays them out.
MatrixFile assemble_compressed(const Probe& probe, const Axes& axes, bool by_sample,
                               const std::string& group);

}  // namespace decant::io
