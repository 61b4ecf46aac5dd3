#pragma once

#include <optional>

#include "decant/core/covariance.hpp"
#include "decant/core/edges.hpp"
#include "decant/core/options.hpp"
#include "decant/core/source.hpp"
#include "decant/parallel/context.hpp"

/// Which links between genes are direct: a sparse inverse covariance.
namespace decant::precision {

struct Options {
  std::optional<double> penalty;
  bool refit = true;
  std::optional<Index> sample_size;
  double tolerance = 1e-7;

  OptionTable table();
};

struct Result {
  /// The upper triangle with the diagonal, by source and target. It is positive definite.
  std::vector<Edge> entries;
  double penalty = 0;
  Index largest_component = 0;
  Index shared_components = 0;  ///< Those that were spread over the ranks.
  bool converged = true;
};

/// The graphical lasso of any covariance, with the diagonal unpenalised. Without a penalty in
/// `options`, extended BIC chooses one on the scale of correlations. Collective.
Result from_covariance(const Context& context, const Source& covariance,
                       const Options& options = {});

/// One type's network, as `networks` estimates it.
struct Network {
  struct Link {
    Index source;
    Index target;
    double correlation;
    double z;
  };

  Vector variances;  ///< Per gene; one that is missing or zero gets no entries.
  Vector variance_errors;
  std::vector<Link> links;  ///< Those at or above `least_z`, or more.
};

/// A link below this z-score cannot enter. It grows with the number of genes, so that chance links
/// stay too few to tie the modules into one component.
double least_z(Index genes, const Options& options);

/// Penalises each entry by a multiple of its own standard error. Collective.
Result from_network(const Context& context, const Network& network, const Options& options = {});

/// The inverse of a result's entries, on this rank.
BlockCovariance covariance_of(const Context& context, std::span<const Edge> entries, Index genes);

}  // namespace decant::precision
