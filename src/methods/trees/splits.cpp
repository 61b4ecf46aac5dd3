#include "methods/trees/splits.hpp"

#include <cmath>

#include "decant/linalg/products.hpp"
#include "decant/methods/markers.hpp"
#include "decant/numerics/constrained.hpp"
#include "decant/numerics/dense.hpp"

namespace decant::trees {
namespace {

constexpr Index fewest_samples = 10;

/// The covariance of shares about which nothing is known.
Matrix ignorance(Index count) {
  Matrix covariance(count, count, -0.5 / static_cast<double>(count));
  for (Index k = 0; k < count; ++k) covariance(k, k) += 0.5;
  return covariance;
}

/// How far an estimate with this `noise` moves a belief with that `spread`.
Matrix gain_of(const Matrix& spread, Matrix noise) {
  add_scaled(noise.values(), spread.values(), 1);
  return product(spread, fractions::information_of(std::move(noise)));
}

Matrix symmetric_product(const Matrix& left, const Matrix& right) {
  Matrix both = product(left, right);
  add_scaled(both.values(), both.transposed().values(), 1);
  scale(both.values(), 0.5);
  return both;
}

Matrix bounded(const Matrix& covariance) {
  return symmetric_product(gain_of(ignorance(covariance.rows()), covariance), covariance);
}

Vector onto_simplex(Vector point, const Matrix& covariance) {
  if (std::ranges::min(point) >= 0) return point;
  const Matrix information = fractions::information_of(covariance);
  return simplex_least_squares(information, times(information, point));
}

Vector gap_to(const Vector& centre, Vector point) {
  add_scaled(point, centre, -1);
  return point;
}

}  // namespace

Estimate masses_of(const Estimate& leaves, const Matrix& split) {
  Matrix map = split;
  Vector others(split.columns(), 1.0);
  for (Index k = 0; k < split.rows(); ++k) add_scaled(others, split.row(k), -1);
  map.append_row(others);
  return fractions::mapped(leaves, map);
}

double variance_of(const Matrix& covariance, Range range) {
  return std::max(0.0, sum(covariance.part(range, range).values()));
}

void pull(Estimate& masses, Range range, double total, double variance) {
  const Matrix covariance = masses.covariance();
  const double spread = variance_of(covariance, range) + variance;
  if (!(spread > 1e-20)) return;
  for (Vector* point : {&masses.fractions, &masses.unconstrained}) {
    const double gap = total - sum(std::span(*point).subspan(range.begin, range.size()));
    for (Index k = range.begin; k < range.end; ++k)
      add_scaled(*point, covariance.row(k), gap / spread);
  }
  masses.fractions = onto_simplex(masses.fractions, covariance);
}

Estimate shares_of(const Estimate& masses, double mass) {
  const Index count = std::ssize(masses.fractions) - 1;
  Estimate shares{masses.status, masses.features_used};
  shares.fractions.assign(masses.fractions.begin(), masses.fractions.end() - 1);
  const double own = sum(shares.fractions);
  if (!(own > 1e-9 && mass > 1e-9)) {
    shares.fractions = shares.unconstrained = Vector(count, 1 / static_cast<double>(count));
    shares.bias = Matrix(count, count);
    scale((shares.noise = ignorance(count)).values(), 1e4);
    return shares;
  }
  scale(shares.fractions, 1 / own);
  Matrix slopes(count, count + 1);
  for (Index k = 0; k < count; ++k) {
    for (Index c = 0; c < count; ++c)
      slopes(k, c) = ((k == c ? 1 : 0) - shares.fractions[k]) / mass;
  }
  shares.unconstrained = times(slopes, masses.unconstrained);
  add_scaled(shares.unconstrained, shares.fractions, 1);
  shares.noise = sandwich(slopes, masses.noise);
  shares.bias = sandwich(slopes, masses.bias);
  return shares;
}

// Maximum likelihood by EM, from the spread that the estimates themselves have.
void learn_prior(const std::vector<Estimate>& shares, Split& split) {
  if (std::ssize(shares) < fewest_samples) return;
  const Index count = std::ssize(shares[0].fractions);
  const double weight = 1 / static_cast<double>(shares.size());
  split.centre = Vector(count, 1 / static_cast<double>(count));
  split.spread = ignorance(count);
  Matrix uncertainty(count, count);
  for (int round = 0; round < 25; ++round) {
    Matrix information(count, count);
    Vector pulls(count);
    Matrix spread(count, count);
    for (const Estimate& own : shares) {
      Matrix total = own.noise;
      add_scaled(total.values(), split.spread.values(), 1);
      const Matrix precision = fractions::information_of(std::move(total));
      const Vector own_pull = times(precision, gap_to(split.centre, own.unconstrained));
      const Vector step = times(split.spread, own_pull);
      add_scaled(information.values(), precision.values(), 1);
      add_scaled(pulls, own_pull, 1);
      for (Index k = 0; k < count; ++k) add_scaled(spread.row(k), step, weight * step[k]);
    }
    add_scaled(spread.values(), split.spread.values(), 1);
    add_scaled(spread.values(), sandwich(split.spread, information).values(), -weight);
    uncertainty = bounded(covariance_on_simplex(information));
    add_scaled(split.centre, times(uncertainty, pulls), 1);
    split.spread = std::move(spread);
  }
  split.centre = nearest_on_simplex(split.centre);
  add_scaled(split.spread.values(), uncertainty.values(), 2);
  // Shares that crowd at zero and one are nothing like a normal law, which would pull them inward.
  // So only what the Dirichlet law with this spread holds beyond Jeffreys's prior may pull.
  double variance = 1e-300;
  for (Index k = 0; k < count; ++k) variance += split.spread(k, k);
  const double total = std::max(0.0, (1 - dot(split.centre, split.centre)) / variance - 1);
  const double pulling = (total - static_cast<double>(count) / 2) / (total + 1);
  scale(split.spread.values(), 1 / std::max(pulling, 0.1));
}

Estimate shrunken(Estimate shares, const Split& split) {
  shares.bias = bounded(shares.bias);
  if (split.centre.empty()) {
    shares.noise = bounded(shares.noise);
    shares.unconstrained = shares.fractions;
    return shares;
  }
  const Matrix gain = gain_of(split.spread, shares.noise);
  // Where the sample alone settles the split, the fit that knew every type's bound at zero is best.
  add_scaled(shares.unconstrained, times(gain, gap_to(shares.fractions, shares.unconstrained)), -1);
  shares.unconstrained = times(gain, gap_to(split.centre, shares.unconstrained));
  add_scaled(shares.unconstrained, split.centre, 1);
  shares.noise = symmetric_product(gain, shares.noise);
  shares.fractions = onto_simplex(shares.unconstrained, shares.noise);
  scale(shares.fractions, 1 / sum(shares.fractions));
  return shares;
}

Indices split_markers(const Matrix& signature, const Matrix& split, Assay assay, Index count) {
  // The other branches' signal lies under every child's, and drowns a small difference.
  Matrix mixes = split;
  const double others = static_cast<double>(split.columns()) - sum(split.values());
  for (Index k = 0; k < split.rows(); ++k) {
    for (Index j = 0; j < split.columns(); ++j)
      mixes(k, j) = sum(split.column(j)) > 0 ? split(k, j) / sum(split.row(k)) : 1 / others;
  }
  return markers::united(
      markers::best(markers::scores(row_products(signature, mixes), assay), count));
}

Matrix simplex_split(const Matrix& signature, const Matrix& bulk, const Matrix& split) {
  // Types of one branch that these features cannot tell apart are one column.
  const Matrix profiles = signature.transposed();
  const Matrix branches = split.transposed();
  const Indices distinct = indices_where(profiles.rows(), [&](Index j) {
    return std::ranges::none_of(all_indices(j), [&](Index k) {
      return std::ranges::equal(profiles.row(j), profiles.row(k)) &&
             std::ranges::equal(branches.row(j), branches.row(k));
    });
  });
  Matrix shares = product(fractions::simplex_fractions(signature.pick_columns(distinct), bulk),
                          branches.pick_rows(distinct));
  for (Index i = 0; i < shares.rows(); ++i) {
    const double mass = sum(shares.row(i));
    for (double& share : shares.row(i))
      share = mass == 0 ? 1 / static_cast<double>(split.rows()) : share / mass;
  }
  return shares;
}

}  // namespace decant::trees
