#pragma once

#include "decant/methods/fractions.hpp"

/// Corrects a reference by samples whose fractions were measured, as Harp does.
namespace decant::harp {

struct Options {
  std::string method = "auto";
  std::optional<double> lambda;
  std::string alpha = "auto";
  Index folds = 5;

  OptionTable table();
};

struct Problem {
  const Source& bulk;       ///< Features by training samples.
  const Matrix& anchor;     ///< Features by types.
  const Matrix& fractions;  ///< Samples by types, as measured.
  Indices fold_of;          ///< Per sample, from 0.
  Assay assay = Assay::rna;
  Index seed = 1;
};

struct Result {
  Matrix signature;
  Matrix unclipped;   ///< For `published`: the minimiser itself.
  Matrix error;       ///< For `auto`: the squared standard error of each entry.
  Vector noise;       ///< For `auto`: each feature's variance beside that of others at its level.
  Vector importance;  ///< DTD's weights.
  Vector alpha;       ///< Per type: what its measured fraction is multiplied by.
  double lambda = 0;  ///< Infinite if the anchor was kept.
  Matrix path;        ///< A row of `path_columns` for each lambda that was tried.
  /// Samples by types: each sample's fractions by the anchor, and by a reference learnt without it.
  Matrix before;
  Matrix after;
  /// Per sample, for the same two: the correlation of its bulk with the one that the fit implies.
  Vector rebuilt_before;
  Vector rebuilt_after;
};

inline const Names path_columns{"round", "lambda", "correlation", "rmse"};

/// Deals whole donors to the folds, by name. Throws InputError if a fold would have under three
/// samples.
Indices make_folds(const Names& donors, Index folds, Index seed);

/// Collective.
Result train(const Context& context, const Problem& problem, const Options& options = {});

/// The measured fractions times alpha, rescaled to total one.
Matrix adjusted(Matrix fractions, const Vector& alpha);

}  // namespace decant::harp
