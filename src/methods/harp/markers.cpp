#include "methods/harp/markers.hpp"

#include <cmath>

#include "decant/linalg/products.hpp"
#include "decant/numerics/constrained.hpp"
#include "decant/numerics/dense.hpp"

namespace decant::harp {
namespace {

/// The types' totals under which the rows of `shares`, genes by samples, are most nearly linear in
/// the mixes. Unless the mixes vary widely, that says little, and the `expected` ones stay.
Vector likeliest_totals(const Matrix& shares, const Matrix& mixes, const Vector& expected) {
  constexpr double prior_variance = 0.3 * 0.3;
  const double whole = dot(shares.values(), shares.values());
  // Genes vary together, so a sample counts as only one observation per type.
  const auto observations = static_cast<double>(mixes.rows() * mixes.columns());
  const auto loss = [&](const Vector& totals) {
    const Matrix own = adjusted(mixes, totals);
    const Matrix crosses = product(shares, own);
    const double explained = dot(column_products(crosses, crosses).values(),
                                 invert_semidefinite(column_products(own, own)).values());
    double found = observations * std::log(std::max(whole - explained, 1e-12 * whole));
    for (size_t j = 0; j < totals.size(); ++j)
      found += std::pow(std::log(totals[j] / expected[j]), 2) / prior_variance;
    return found;
  };
  Vector totals = expected;
  double lowest = loss(totals);
  for (int round = 0; round < 18; ++round) {
    for (size_t j = 0; j < totals.size(); ++j) {
      for (const double step : {0.2, -0.2}) {
        Vector tried = totals;
        tried[j] *= std::exp(step * std::pow(0.8, round));
        if (const double own = loss(tried); own < lowest)
          std::tie(lowest, totals) = std::pair(own, tried);
      }
    }
  }
  return totals;
}

}  // namespace

Markers::Markers(Matrix bulk, Assay assay, double floor)
    : values_(std::move(bulk)), measured_(blank_missing(values_)), assay_(assay), floor_(floor) {}

Vector Markers::sample_factors(const Matrix& anchor, const Matrix& mixes) const {
  Vector factors(mixes.rows(), 1.0);
  Matrix fitted = entrywise_product(row_products(anchor, mixes), measured_);
  // After the first round each gene counts about alike, and its platform effect is taken out.
  for (int round = 0; round < 3 && assay_ == Assay::rna; ++round) {
    Vector found(factors.size());
    Vector expected(factors.size());
    for (Index g = 0; g < fitted.rows(); ++g) {
      if (round > 0)
        scale(fitted.row(g), dot(values_.row(g), factors) / (sum(fitted.row(g)) + 1e-300));
      const double weight = round == 0 ? 1 : 1 / (mean(fitted.row(g)) + 10 * floor_);
      add_scaled(found, values_.row(g), weight);
      add_scaled(expected, fitted.row(g), weight);
    }
    for (size_t i = 0; i < factors.size(); ++i)
      factors[i] = found[i] > 0 ? expected[i] / found[i] : 0;
  }
  return factors;
}

Vector Markers::factors_by_totals(const Matrix& mixes, const Vector& totals) const {
  Matrix shares = values_.pick_rows(indices_where(
      values_.rows(), [&](Index g) { return std::ranges::min(measured_.row(g)) > 0; }));
  Vector factors(mixes.rows());
  for (Index g = 0; g < shares.rows(); ++g) add_scaled(factors, shares.row(g), 1);
  for (double& factor : factors) factor = factor > 0 ? 1 / factor : 0;
  multiply_rows(shares, factors);
  for (Index g = 0; g < shares.rows(); ++g)
    scale(shares.row(g), 1 / (mean(shares.row(g)) + 10 * floor_ / mean(totals)));
  std::ranges::transform(factors, times(mixes, likeliest_totals(shares, mixes, totals)),
                         factors.begin(), std::multiplies{});
  return factors;
}

double Markers::fit_mean_sample(const Matrix& anchor, const Vector& factors, Vector& mix) const {
  const Design design(anchor.transposed());
  Matrix means(1, anchor.rows());
  for (Index g = 0; g < anchor.rows(); ++g)
    means(0, g) = dot(values_.row(g), factors) / std::max(1.0, sum(measured_.row(g)));
  double change = 0;
  for (int round = 0; round < 20; ++round) {
    const Vector fitted = times(anchor, mix);
    Matrix weights = means;
    Vector gaps;
    for (Index g = 0; g < anchor.rows(); ++g) {
      const double unit = assay_ == Assay::rna
                              ? std::sqrt((fitted[g] + 3 * floor_) * (means(0, g) + 3 * floor_))
                              : 0.1;
      gaps.push_back(std::abs(means(0, g) - fitted[g]) / unit);
      weights(0, g) = 1 / (unit * unit);
    }
    change = quantile(gaps, 1.0 / 3) / 0.43 + 1e-9;  // the deviation, were they normal
    for (Index g = 0; g < anchor.rows(); ++g)
      weights(0, g) /= std::pow(1 + std::pow(gaps[g] / (2 * change), 2), 2);
    mix = nonnegative_least_squares(unpack(design.grams(weights).row(0)),
                                    design.crosses(entrywise_product(weights, means)).row(0));
  }
  scale(mix, 1 / (sum(mix) + 1e-300));
  return change;
}

GeneLearner::Learnt Markers::learn(const Matrix& anchor, const Matrix& mixes, const Vector& factors,
                                   double lambda) const {
  Matrix values = values_;
  multiply_rows(values, factors);
  return GeneLearner(mixes, assay_, floor_).learn(values, measured_, anchor, lambda);
}

Vector Markers::type_changes(const GeneLearner::Learnt& learnt) const {
  Vector factors;
  for (Index j = 0; j < learnt.shared.columns(); ++j) {
    Vector ratios;
    for (Index g = 0; g < learnt.shared.rows(); ++g) {
      if (learnt.shared(g, j) > 0.5 * mean(learnt.shared.row(g)) + floor_)
        ratios.push_back((learnt.signature(g, j) + floor_) / (learnt.shared(g, j) + floor_));
    }
    factors.push_back(ratios.size() >= 10 ? quantile(std::move(ratios), 0.5) : 1);
  }
  return factors;
}

Vector matching_factors(const Matrix& fractions, const Vector& mix) {
  Vector factors(fractions.columns(), 1.0);
  for (int round = 0; round < 30; ++round) {
    const Matrix mixes = adjusted(fractions, factors);
    for (Index j = 0; j < mixes.columns(); ++j)
      factors[j] =
          std::clamp(factors[j] * (mix[j] + 1e-4) / (mean(mixes.column(j)) + 1e-4), 0.2, 5.0);
  }
  return factors;
}

}  // namespace decant::harp
