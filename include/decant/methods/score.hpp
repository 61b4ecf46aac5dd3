#pragma once

#include "decant/core/edges.hpp"
#include "decant/core/matrix.hpp"

/// How close a result came to a known truth.
namespace decant::score {

/// Samples by types, all in the same order. The bounds may be empty.
struct Estimates {
  Matrix fractions;
  Matrix lower;
  Matrix upper;
};

inline const Names fraction_measures{"rmse", "mae", "correlation", "coverage"};

/// One row of `fraction_measures` for the whole table, then one per type, then one per sample.
/// The whole table's correlation is the mean of the types'. Missing values are left out.
Matrix compare_fractions(const Estimates& estimates, const Matrix& truth);

inline const Names edge_measures{"found", "false_share", "power", "f1"};

/// One row of `edge_measures` per type of `truth`, over the genes that `found` lists. Power counts
/// true weights above `strong`. If the edges claim to be `direct`, only direct ones are true.
Matrix compare_edges(const EdgeList& found, const EdgeList& truth, double strong, bool direct);

}  // namespace decant::score
