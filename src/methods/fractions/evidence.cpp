#include "methods/fractions/evidence.hpp"

#include <cmath>

#include "decant/core/vectorised.hpp"
#include "decant/linalg/products.hpp"
#include "decant/numerics/constrained.hpp"
#include "decant/numerics/dense.hpp"
#include "decant/numerics/statistics.hpp"

namespace decant::fractions {
namespace {

// A summary holds these, then fractions, standard errors, the unconstrained fit and information.
enum Leading { status, features_used, misfit, leading_count };

/// Turns `leverage` into each feature's squared pull on the fit, as if it had been left out (HC3).
/// Returns the misfit.
DECANT_VECTORISED double square_pulls(std::span<const double> values,
                                      std::span<const double> fitted,
                                      std::span<const double> weights, std::span<double> leverage) {
  double unexplained = 0;
  double whole = 0;
#pragma omp simd reduction(+ : unexplained, whole)
  for (size_t g = 0; g < values.size(); ++g) {
    const double residual = values[g] - fitted[g];
    const double pull = weights[g] * residual / std::max(1e-3, 1 - leverage[g]);
    leverage[g] = pull * pull;
    unexplained += weights[g] * residual * residual;
    whole += weights[g] * values[g] * values[g];
  }
  return std::sqrt(unexplained / whole);
}

/// How the fractions move with the weighted sums `X'Wy`.
Matrix influence(const Matrix& gram, std::span<const double> fractions, double size, Total total) {
  if (total == Total::one) return covariance_on_simplex(gram);
  Matrix moves = invert_semidefinite(gram);
  for (Index k = 0; k < gram.rows(); ++k) {
    const double growth = sum(moves.column(k));
    for (Index j = 0; j < gram.rows(); ++j)
      moves(j, k) = (moves(j, k) - fractions[j] * growth) / size;
  }
  return moves;
}

/// The pseudo-inverse of a covariance whose entries total a constant.
Matrix information_of(Matrix covariance) {
  const auto types = static_cast<double>(covariance.rows());
  double lift = 1e-24;
  for (Index j = 0; j < covariance.rows(); ++j) lift += covariance(j, j) / types;
  for (Index j = 0; j < covariance.rows(); ++j) covariance(j, j) += 1e-24;  // for a perfect fit
  for (double& entry : covariance.values()) entry += lift;
  Matrix information = invert_semidefinite(covariance);
  for (double& entry : information.values()) entry -= 1 / (lift * types * types);
  return information;
}

/// The sandwich, plus what it cannot see: a direction that no feature tests leaves no residuals.
Matrix covariance_of(const Matrix& gram, const Matrix& moves, const Matrix& pulls, double size,
                     double sensitivity) {
  Matrix covariance = row_products(product(moves, pulls), moves);
  scale(covariance.values(), 1 / std::pow(std::max(sensitivity, 0.2), 2));
  const Matrix inverse = invert_semidefinite(gram);
  for (Index j = 0; j < gram.rows(); ++j) {
    const bool untested = gram(j, j) == 0 || inverse(j, j) * gram(j, j) > 1e11;
    if (untested && std::abs(moves(j, j)) * size * gram(j, j) > 1e9) covariance(j, j) += 1;
    if (gram(j, j) == 0) covariance(j, j) += 1;
  }
  return covariance;
}

}  // namespace

Index summary_width(Index types) { return leading_count + 3 * types + packed_size(types); }

Matrix summarise(const Batch& batch, const Design& design, Total total) {
  const Index types = design.size();
  Matrix summaries(batch.size(), summary_width(types), missing);
  const Matrix fitted = design.fitted(batch.coefficients);
  const bool from_residuals = batch.spreads.rows() == 0;
  Matrix pulls =
      from_residuals ? leverages(batch, design) : Matrix(fitted.rows(), fitted.columns());
  Vector misfits(batch.size());
  for (Index i = 0; i < batch.size(); ++i) {
    misfits[i] =
        square_pulls(batch.values.row(i), fitted.row(i), batch.weights.row(i), pulls.row(i));
  }
  const Matrix pull_grams = from_residuals ? design.grams(pulls) : batch.spreads;

  for (Index i = 0; i < batch.size(); ++i) {
    const std::span<double> row = summaries.row(i);
    const double size = sum(batch.coefficients.row(i));
    const Status outcome = batch.is_usable(i) && !(size > 0) ? Status::no_signal : batch.status[i];
    row[status] = static_cast<double>(outcome);
    row[features_used] = static_cast<double>(batch.features_used[i]);
    if (outcome > Status::not_converged) continue;
    row[misfit] = misfits[i];

    const auto part = [&](Index k) { return row.subspan(leading_count + k * types, types); };
    const Matrix gram = unpack(batch.grams.row(i));
    const Vector unbounded = total == Total::one
                                 ? unit_total_least_squares(gram, batch.crosses.row(i))
                                 : solve_semidefinite(gram, batch.crosses.row(i));
    for (Index j = 0; j < types; ++j) part(0)[j] = batch.coefficients(i, j) / size;
    const Matrix covariance = covariance_of(gram, influence(gram, part(0), size, total),
                                            unpack(pull_grams.row(i)), size, batch.sensitivity[i]);
    for (Index j = 0; j < types; ++j) {
      part(1)[j] = std::sqrt(std::max(0.0, covariance(j, j)));
      part(2)[j] = (unbounded[j] - part(0)[j] * (sum(unbounded) - size)) / size;
    }
    pack(information_of(covariance), row.last(packed_size(types)));
  }
  return summaries;
}

Result result_from(const Matrix& summaries, Index types) {
  const Range samples{0, summaries.rows()};
  const auto part = [&](Index k, Index width) {
    return summaries.part(samples, {leading_count + k * types, leading_count + k * types + width});
  };
  Result result{.fractions = part(0, types),
                .lower = part(1, types),
                .upper = part(1, types),
                .unconstrained = part(2, types),
                .information = part(3, packed_size(types)),
                .misfit = summaries.column(misfit)};
  double degrees = 0;
  double reach = 0;
  for (Index i = 0; i < samples.end; ++i) {
    result.status.push_back(static_cast<Status>(summaries(i, status)));
    result.features_used.push_back(static_cast<Index>(summaries(i, features_used)));
    if (result.status[i] > Status::not_converged) continue;
    const auto spare = static_cast<double>(result.features_used[i] - types);
    if (spare > 0 && spare != degrees) reach = two_sided_t_quantile(0.05, degrees = spare);
    for (Index j = 0; j < types; ++j) {
      const double half = spare > 0 ? reach * result.lower(i, j) : 1;
      result.lower(i, j) = std::max(0.0, result.fractions(i, j) - half);
      result.upper(i, j) = std::min(1.0, result.fractions(i, j) + half);
    }
  }
  return result;
}

}  // namespace decant::fractions
