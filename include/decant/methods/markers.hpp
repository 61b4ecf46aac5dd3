#pragma once

#include "decant/core/assay.hpp"
#include "decant/core/matrix.hpp"

/// Which features tell cell types apart. A signature is features by types.
namespace decant::markers {

/// Like the signature: how far each feature sets each type apart from the others. For RNA it is a
/// log2 fold change; for methylation, the gap in beta to the nearest other type.
Matrix scores(const Matrix& signature, Assay assay);

/// Each type's `count` best features, best first.
std::vector<Indices> best(const Matrix& scores, Index count);
/// All of them, ascending.
Indices united(const std::vector<Indices>& lists);

/// Per feature of an RNA signature: 0 if all types have it alike, up to 1 if only one has it.
Vector specificity(const Matrix& signature);

/// Per feature, a weight for plain least squares: for RNA, one over its squared level.
Vector level_weights(const Matrix& signature, Assay assay);

/// Pairs of types whose profiles are too alike to tell apart.
std::vector<std::pair<Index, Index>> near_identical_types(const Matrix& signature);

}  // namespace decant::markers
