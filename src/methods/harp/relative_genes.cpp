#include "methods/harp/relative_genes.hpp"

#include <cmath>

#include "decant/linalg/products.hpp"
#include "decant/numerics/constrained.hpp"
#include "decant/numerics/dense.hpp"

namespace decant::harp {
namespace {

constexpr double residual_degrees = 6;  // of the Student t laws
constexpr double change_degrees = 4;
constexpr double beta_scale = 0.2;  // the change in a beta that counts like a relative one of 1

}  // namespace

GeneLearner::GeneLearner(const Matrix& mixes, Assay assay, double floor)
    : design_(mixes.transposed()),
      mean_square_(column_products(mixes, mixes)),
      is_rna_(assay == Assay::rna),
      floor_(floor) {
  scale(mean_square_.values(), 1 / static_cast<double>(mixes.rows()));
}

Matrix GeneLearner::shared_change(const Matrix& values, const Matrix& measured,
                                  const Matrix& anchor) const {
  const Matrix fitted = design_.fitted(anchor);
  Matrix shared = anchor;
  for (Index g = 0; g < anchor.rows(); ++g) {
    const double count = std::max(1.0, sum(measured.row(g)));
    const double found = sum(values.row(g)) / count;
    const double expected = dot(fitted.row(g), measured.row(g)) / count;
    // What the floor keeps the factor from explaining is spread evenly.
    const double factor = is_rna_ ? (found + floor_ / 10) / (expected + floor_ / 10) : 1;
    for (double& level : shared.row(g))
      level = std::max(0.0, factor * level + found - factor * expected);
  }
  return shared;
}

Matrix GeneLearner::weigh(const Matrix& values, const Matrix& measured, const Matrix& signature,
                          bool is_first) const {
  const Matrix fitted = design_.fitted(signature);
  Matrix weights = measured;
  Vector squares(values.columns());
  for (Index g = 0; g < values.rows(); ++g) {
    const double offset = 0.3 * mean(fitted.row(g)) + floor_ / 10;
    for (Index i = 0; i < values.columns(); ++i) {
      const double m = fitted(g, i);
      weights(g, i) /= is_rna_ ? (m + offset) * (m + offset) : std::max(m * (1 - m), 0.0) + 0.02;
      squares[i] = weights(g, i) * (values(g, i) - m) * (values(g, i) - m);
    }
    const double spare = std::max(
        1.0, sum(measured.row(g)) - (is_first ? 1 : 0.5 * static_cast<double>(design_.size())));
    const double variance = sum(squares) / spare + 1e-12;
    for (Index i = 0; i < values.columns(); ++i)
      weights(g, i) *= (residual_degrees + 1) / (residual_degrees * variance + squares[i]);
  }
  return weights;
}

GeneLearner::Learnt GeneLearner::learn(const Matrix& values, const Matrix& measured,
                                       const Matrix& anchor, double lambda) const {
  const Index types = design_.size();
  const Matrix shared = shared_change(values, measured, anchor);
  Learnt learnt{shared, Matrix(anchor.rows(), types), shared};
  Vector trust(anchor.rows(), lambda);  // falls for a gene whose types have plainly changed
  for (int round = 0; round < 3; ++round) {
    const Matrix weights = weigh(values, measured, learnt.signature, round == 0);
    const Matrix grams = design_.grams(weights);
    const Matrix crosses = design_.crosses(entrywise_product(weights, values));
    for (Index g = 0; g < anchor.rows(); ++g) {
      const auto centre = shared.row(g);
      Vector along(types, beta_scale);
      Matrix prior(types, types);
      for (Index j = 0; j < types && is_rna_; ++j) along[j] = centre[j] + floor_ / 100;
      for (Index j = 0; j < types; ++j) {
        add_scaled(prior.row(j), along, along[j]);
        prior(j, j) +=
            std::pow(is_rna_ ? centre[j] + 0.1 * mean(centre) + floor_ / 10 : beta_scale, 2) /
            trust[g];
      }
      prior = invert_semidefinite(prior);
      Matrix precision = unpack(grams.row(g));
      add_scaled(precision.values(), prior.values(), 1);
      Vector cross = times(prior, centre);
      add_scaled(cross, crosses.row(g), 1);
      Vector found = nonnegative_least_squares(precision, cross);
      for (double& level : found) level = is_rna_ ? level : std::min(level, 1.0);
      learnt.signature.set_row(g, found);

      const Matrix covariance = invert_semidefinite(precision);
      add_scaled(found, centre, -1);
      const double change =
          dot(found, times(prior, found)) + dot(prior.values(), covariance.values());
      trust[g] = lambda * (change_degrees + static_cast<double>(types)) /
                 (change_degrees + change * lambda / trust[g]);
      // The types' errors largely cancel in a mix, so each keeps only its part of what is left.
      double apart = 1e-300;
      for (Index j = 0; j < types; ++j) apart += mean_square_(j, j) * covariance(j, j);
      const double left = std::max(0.0, dot(mean_square_.values(), covariance.values()));
      for (Index j = 0; j < types; ++j) learnt.error(g, j) = covariance(j, j) * left / apart;
    }
  }
  return learnt;
}

}  // namespace decant::harp
