#include "methods/fractions/evidence.hpp"

#include <cmath>

#include "decant/core/vectorised.hpp"
#include "decant/numerics/constrained.hpp"
#include "decant/numerics/dense.hpp"

namespace decant::fractions {
namespace {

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
Matrix influence(const Matrix& inverse, const Vector& fractions, double size) {
  Matrix moves = inverse.part({0, std::ssize(fractions)}, {0, inverse.columns()});
  for (Index k = 0; k < moves.columns(); ++k) {
    const double growth = sum(moves.column(k));
    for (Index j = 0; j < moves.rows(); ++j)
      moves(j, k) = (moves(j, k) - fractions[j] * growth) / size;
  }
  return moves;
}

/// What a sandwich cannot see: a direction that no feature tests leaves no residuals.
void add_untested(const Matrix& gram, const Matrix& inverse, const Matrix& moves, double size,
                  Matrix& covariance) {
  for (Index j = 0; j < covariance.rows(); ++j) {
    const bool untested = gram(j, j) == 0 || inverse(j, j) * gram(j, j) > 1e11;
    if (untested && std::abs(moves(j, j)) * size * gram(j, j) > 1e9) covariance(j, j) += 1;
    if (gram(j, j) == 0) covariance(j, j) += 1;
  }
}

}  // namespace

std::vector<Estimate> summarise(const Batch& batch, const Estimator& estimator, Index types) {
  const Design& design = estimator.design;
  const Matrix fitted = design.fitted(batch.coefficients);
  const bool from_residuals = batch.spreads.rows() == 0;
  Matrix pulls =
      from_residuals ? leverages(batch, design) : Matrix(fitted.rows(), fitted.columns());
  Vector misfits(batch.size());
  for (Index i = 0; i < batch.size(); ++i) {
    misfits[i] =
        square_pulls(batch.values.row(i), fitted.row(i), batch.weights.row(i), pulls.row(i));
  }
  const Matrix spreads = from_residuals ? design.grams(pulls) : batch.spreads;

  std::vector<Estimate> estimates;
  for (Index i = 0; i < batch.size(); ++i) {
    Estimate& estimate = estimates.emplace_back(Estimate{batch.status[i], batch.features_used[i]});
    Vector fractions = to_vector(batch.coefficients.row(i).first(types));
    for (double& fraction : fractions) fraction = std::max(fraction, 0.0);
    const double size = sum(fractions);
    if (estimate.exists() && !(size > 0)) estimate.status = Status::no_signal;
    if (!estimate.exists()) continue;
    estimate.misfit = batch.misfits.empty() ? misfits[i] : batch.misfits[i];
    estimate.scatter = batch.scatters.empty() ? misfits[i] : batch.scatters[i];
    for (double& fraction : fractions) fraction /= size;

    const Matrix gram = unpack(batch.grams.row(i));
    const Matrix inverse = invert_semidefinite(gram);
    const bool unit = estimator.total == Total::one;
    const Matrix moves = unit ? covariance_on_simplex(gram) : influence(inverse, fractions, size);
    estimate.noise = sandwich(moves, unpack(spreads.row(i)));
    scale(estimate.noise.values(), 1 / std::pow(std::max(batch.sensitivity[i], 0.2), 2));
    add_untested(gram, inverse, moves, size, estimate.noise);
    if (batch.bias_spreads.rows() > 0)
      estimate.bias = sandwich(moves, unpack(batch.bias_spreads.row(i)));

    Vector& unbounded = estimate.unconstrained;
    unbounded = unit ? unit_total_least_squares(gram, batch.crosses.row(i))
                     : solve_semidefinite(gram, batch.crosses.row(i));
    unbounded.resize(types);
    add_scaled(unbounded, fractions, size - sum(unbounded));
    scale(unbounded, 1 / size);
    estimate.fractions = std::move(fractions);
  }
  return estimates;
}

}  // namespace decant::fractions
