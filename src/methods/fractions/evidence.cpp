#include "methods/fractions/evidence.hpp"

#include <cmath>

#include "decant/core/vectorised.hpp"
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

/// The same where the total is held at one.
Matrix influence_on_simplex(Matrix inverse) {
  const Vector totals = times(inverse, Vector(inverse.rows(), 1.0));
  const double whole = sum(totals);
  for (Index j = 0; j < inverse.rows(); ++j) add_scaled(inverse.row(j), totals, -totals[j] / whole);
  return inverse;
}

/// What a sandwich cannot see: a direction that no feature tests leaves no residuals.
void add_untested(const Matrix& directions, const Vector& fractions, Matrix& covariance) {
  for (Index k = 0; k < directions.rows(); ++k) {
    Vector change = to_vector(directions.row(k).first(fractions.size()));
    const double length = dot(directions.row(k), directions.row(k));
    add_scaled(change, fractions, -sum(change));
    for (Index j = 0; j < covariance.rows(); ++j)
      add_scaled(covariance.row(j), change, change[j] / length);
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

    Matrix gram = unpack(batch.grams.row(i));
    Vector slope = to_vector(batch.crosses.row(i));
    add_scaled(slope, times(gram, batch.coefficients.row(i)), -1);
    const bool unit = estimator.total == Total::one;
    // On the simplex this changes nothing, but it makes the total count as tested.
    for (const double lift = unit ? mean(gram.values()) : 0; double& entry : gram.values())
      entry += lift;
    const auto [plain, untested] = invert_tested(gram);
    const Matrix inverse = unit ? influence_on_simplex(plain) : plain;
    const Matrix moves = unit ? inverse : influence(inverse, fractions, size);
    estimate.noise = sandwich(moves, unpack(spreads.row(i)));
    scale(estimate.noise.values(), 1 / std::pow(std::max(batch.sensitivity[i], 0.2), 2));
    add_untested(untested, fractions, estimate.noise);
    if (batch.bias_spreads.rows() > 0)
      estimate.bias = sandwich(moves, unpack(batch.bias_spreads.row(i)));

    Vector& unbounded = estimate.unconstrained = times(inverse, slope);
    add_scaled(unbounded, batch.coefficients.row(i), 1);
    unbounded.resize(types);
    add_scaled(unbounded, fractions, size - sum(unbounded));
    scale(unbounded, 1 / size);
    estimate.fractions = std::move(fractions);
  }
  return estimates;
}

}  // namespace decant::fractions
