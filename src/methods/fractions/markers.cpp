#include "methods/fractions/markers.hpp"

#include <cmath>
#include <set>

#include "decant/core/log.hpp"
#include "decant/numerics/dense.hpp"
#include "methods/fractions/drawn_samples.hpp"
#include "methods/fractions/noise_weights.hpp"

namespace decant::fractions {
namespace {

constexpr Index markers_per_type = 100;
/// Chi-square per degree of freedom. Co-expression alone can raise it to about 3.
constexpr double most_disagreement = 6;

Indices find_markers(const Matrix& signature, Assay assay) {
  const double background =
      quantile(signature.values(), 0.5) / 10 + mean(signature.values()) / 1000;
  std::set<Index> markers;
  for (Index j = 0; j < signature.columns(); ++j) {
    Vector gaps(signature.rows(), std::numeric_limits<double>::max());
    for (Index g = 0; g < signature.rows(); ++g) {
      for (Index k = 0; k < signature.columns(); ++k) {
        const double own = signature(g, j);
        const double other = signature(g, k);
        const double gap =
            assay == Assay::rna ? (own + background) / (other + background) : std::abs(own - other);
        if (k != j) gaps[g] = std::min(gaps[g], gap);
      }
    }
    const Indices order = descending_order(gaps);
    markers.insert(order.begin(), order.begin() + markers_per_type);
  }
  return {markers.begin(), markers.end()};
}

Batch fitted(Matrix samples, const Design& design, Assay assay) {
  Batch batch(std::move(samples), design.size());
  fit_noise_weighted(batch, design, assay, Vector(batch.values.columns(), 1.0));
  return batch;
}

/// The median over some samples of the distance between the two fits, in the markers' errors.
double disagreement(const Context& context, const Problem& problem, const Indices& markers) {
  const std::vector<Matrix> held = draw_samples(context, problem, 32);
  const Design all(problem.signature.transposed());
  const Design few(problem.signature.pick_rows(markers).transposed());
  const auto distances = [&](Index block) {
    const Batch wide = fitted(held[block], all, problem.assay);
    const Batch narrow = fitted(held[block].pick_columns(markers), few, problem.assay);
    Vector found;
    for (Index i = 0; i < wide.size(); ++i) {
      const double ratio = sum(narrow.coefficients.row(i)) / sum(wide.coefficients.row(i));
      if (!narrow.is_usable(i) || !std::isfinite(ratio)) continue;
      Vector gap;
      for (Index j = 0; j < all.size(); ++j)
        gap.push_back(narrow.coefficients(i, j) - ratio * wide.coefficients(i, j));
      found.push_back(dot(gap, times(unpack(narrow.grams.row(i)), gap)) /
                      static_cast<double>(all.size()));
    }
    return found;
  };
  return quantile(context.gather(context.map(std::ssize(held), distances)), 0.5);
}

}  // namespace

Indices choose_features(const Context& context, const Problem& problem, bool use_cohort) {
  const Index features = problem.signature.rows();
  const Index types = problem.signature.columns();
  if (types < 2 || features <= 2 * markers_per_type * types) return all_indices(features);
  Indices markers = find_markers(problem.signature, problem.assay);
  if (use_cohort && !(disagreement(context, problem, markers) > most_disagreement))
    return all_indices(features);
  log::notice("fitting the {} most type-specific features{}", markers.size(),
              use_cohort ? ", since the others disagree with them" : "");
  return markers;
}

}  // namespace decant::fractions
