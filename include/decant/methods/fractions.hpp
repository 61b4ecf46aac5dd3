#pragma once

#include "decant/core/assay.hpp"
#include "decant/core/covariance.hpp"
#include "decant/core/options.hpp"
#include "decant/core/source.hpp"
#include "decant/parallel/context.hpp"

/// How much of each cell type is in each sample.
namespace decant::fractions {

struct Options {
  std::string method = "auto";
  bool cohort_weights = true;

  OptionTable table();
};

/// What to explain, and with what. `bulk` and `signature` have the same features in the same order.
struct Problem {
  const Source& bulk;       ///< Features by samples.
  const Matrix& signature;  ///< Features by cell types.
  Assay assay = Assay::rna;
  Index seed = 1;
  const Covariances* covariances = nullptr;  ///< For `gls`.
};

enum class Status { ok, not_converged, no_signal, too_few_features };
const Names& status_names();

/// Every matrix has a row per sample, which is `missing` where the status leaves no estimate.
struct Result {
  Matrix fractions;
  Matrix lower;  ///< 95% intervals.
  Matrix upper;
  /// The optimum without the bound at zero: a fraction that was clipped is still evidence.
  Matrix unconstrained;
  /// The inverse covariance of `unconstrained`, as a packed lower triangle.
  Matrix information;
  std::vector<Status> status;
  Indices features_used;
  /// The size of the residuals beside that of the sample, both under the fit's weights.
  Vector misfit;
};

/// Explains each bulk sample as a mix of the signature's columns. For RNA the fractions are shares
/// of RNA, not of cells. Collective.
Result fit(const Context& context, const Problem& problem, const Options& options = {});

/// Pairs of types whose profiles are too alike to tell apart.
std::vector<std::pair<Index, Index>> near_identical_types(const Matrix& signature);

}  // namespace decant::fractions
