#pragma once

#include "decant/linalg/weighted.hpp"
#include "methods/harp/training.hpp"

namespace decant::harp {

/// Learns genes one by one under a prior on their relative change from the anchor: a wide one on a
/// factor that all types share, and one of a given width on each type's own.
class GeneLearner {
 public:
  /// `mixes` is samples by types. `floor` is a level below which relative changes mean little.
  GeneLearner(const Matrix& mixes, Assay assay, double floor);

  struct Learnt {
    Matrix signature;
    Matrix error;
    Matrix shared;  ///< The anchor with the shared factor alone.
  };

  /// `values` and `measured` are genes by samples, the former on the anchor's scale. `lambda` is
  /// one over the variance of a type's own change.
  Learnt learn(const Matrix& values, const Matrix& measured, const Matrix& anchor,
               double lambda) const;

 private:
  Matrix shared_change(const Matrix& values, const Matrix& measured, const Matrix& anchor) const;
  Matrix weigh(const Matrix& values, const Matrix& measured, const Matrix& signature,
               bool is_first) const;

  Design design_;
  Matrix mean_square_;  ///< Of the mixes.
  bool is_rna_;
  double floor_;
};

}  // namespace decant::harp
