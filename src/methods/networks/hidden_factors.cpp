#include "methods/networks/hidden_factors.hpp"

#include <cmath>

#include "decant/core/random.hpp"
#include "decant/linalg/products.hpp"
#include "decant/numerics/dense.hpp"

namespace decant::networks {
namespace {

constexpr Index subspace = 24;
constexpr int power_steps = 2;

/// Whether a fifth of the genes, and no fewer than a large module, load on the factor.
bool is_broad(std::span<const double> loadings) {
  const auto genes = static_cast<double>(loadings.size());
  const double clear = std::max(2.5, std::sqrt(dot(loadings, loadings) / genes) / 2);
  const auto loaded =
      std::ranges::count_if(loadings, [&](double z) { return std::abs(z) > clear; });
  return static_cast<double>(loaded) > std::max(60.0, genes / 5);
}

}  // namespace

Matrix find_hidden_factors(const Context& context, Index blocks,
                           const std::function<Matrix(Index)>& residuals, const Names& samples,
                           Index seed) {
  const Index count = std::ssize(samples);
  const Index size = std::min(subspace, count / 2);
  Matrix basis(size, count);
  for (Index i = 0; i < count; ++i) {
    Random random(seed, "hidden factors", samples[i]);
    for (Index k = 0; k < size; ++k) basis(k, i) = random.normal();
  }
  for (int step = 0; step <= power_steps; ++step) {
    basis = {size, count,
             context.sum(blocks, size * count, [&](Index block, std::span<double> sums) {
               const Matrix z = residuals(block);
               std::ranges::copy(product(row_products(basis, z), z).values(), sums.begin());
             })};
    orthonormalise_rows(basis);
  }
  // With unit rows in the basis, a loading is a z-score.
  const Matrix by_gene = context.gather_rows(
      blocks, size, [&](Index block) { return row_products(residuals(block), basis); });
  const Spectrum spectrum = symmetric_spectrum(column_products(by_gene, by_gene));

  const auto n = static_cast<double>(count);
  const auto genes = static_cast<double>(by_gene.rows());
  const double noise_edge = std::pow(std::sqrt(n) + std::sqrt(genes), 2);
  const Matrix axes = spectrum.vectors.pick_rows(
      indices_where(size, [&](Index k) { return spectrum.values[k] > noise_edge; }));
  // Modules of like strength come out mixed, and so look broad, until they are rotated apart.
  Matrix loadings = row_products(axes, by_gene);
  const Matrix rotation = rotate_to_simple_structure(loadings);
  const Matrix scores = product(product(rotation, axes), basis);
  Vector strengths;
  for (Index k = 0; k < loadings.rows(); ++k)
    strengths.push_back(dot(loadings.row(k), loadings.row(k)));
  Indices hidden = descending_order(strengths);
  std::erase_if(hidden, [&](Index k) {
    return strengths[k] < std::max(1.5 * noise_edge, 8 * n) || !is_broad(loadings.row(k));
  });
  Matrix factors = scores.pick_rows(hidden);
  scale(factors.values(), std::sqrt(n));
  return factors;
}

}  // namespace decant::networks
