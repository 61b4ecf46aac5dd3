#pragma once

#include <optional>

#include "decant/core/tree.hpp"
#include "decant/methods/fractions.hpp"

/// Fractions along a lineage: each split is judged by the features that separate its children, with
/// every other type still in the fit.
namespace decant::trees {

struct Options {
  std::string coupling = "hard";

  OptionTable table();
};

/// What a cohort taught about one node's split.
struct Split {
  /// The split's own fit; none where the flat one serves it better.
  std::optional<fractions::Model> own;
  Vector centre;  ///< The cohort's split, or empty.
  Matrix spread;  ///< Its covariance between samples.
};

struct Model {
  fractions::Model flat;
  std::vector<Split> splits;  ///< Per node.
};

struct Result {
  fractions::Result leaves;
  /// Per sample: how many levels below the root its own data resolve.
  Indices levels;
};

/// With `method.unknown`, the lineage has that type too. Both are collective.
Model learn(const Context& context, const fractions::Problem& problem, const Lineage& lineage,
            const fractions::Options& method);
Result fit(const Context& context, const fractions::Problem& problem, const Lineage& lineage,
           const fractions::Options& method, const Options& options, const Model& model);

/// For each child in a split (children by types), the `count` features that best set it apart from
/// its siblings; ascending.
Indices split_markers(const Matrix& signature, const Matrix& split, Assay assay, Index count);

/// Samples by children: their shares of the parent under least squares on the simplex.
Matrix simplex_split(const Matrix& signature, const Matrix& bulk, const Matrix& split);

}  // namespace decant::trees
