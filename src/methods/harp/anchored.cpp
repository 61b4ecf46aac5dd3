// Harp's loss separates by gene, so eight genes at a time share the lanes of vector instructions.
#include <array>
#include <cmath>

#include "decant/core/vector_math.hpp"
#include "decant/core/vectorised.hpp"
#include "decant/linalg/weighted.hpp"
#include "methods/harp/training.hpp"

namespace decant::harp {
namespace {

constexpr size_t lanes = 8;
using Lane = std::array<double, lanes>;

struct Genes {
  explicit Genes(Index types)
      : gram(packed_size(types)),
        factor(packed_size(types)),
        pull(types),
        change(types),
        step(types),
        inverse(types),
        dual(types),
        curvature(types) {}

  std::vector<Lane> gram;
  std::vector<Lane> factor;
  std::vector<Lane> pull;    ///< c - G anchor
  std::vector<Lane> change;  ///< x - anchor
  std::vector<Lane> step;
  std::vector<Lane> inverse;  ///< Of the factor's diagonal.
  std::vector<Lane> dual;     ///< The penalty's slope.
  std::vector<Lane> curvature;
};

[[gnu::always_inline]] inline void subtract_product(Lane& total, const Lane& left,
                                                    const Lane& right) {
#pragma omp simd
  for (size_t v = 0; v < lanes; ++v) total[v] -= left[v] * right[v];
}

/// Replaces `step` by the solution of the system in `factor`, through Cholesky's factor.
[[gnu::always_inline]] inline void solve_lanes(Genes& genes) {
  const Index types = std::ssize(genes.step);
  for (Index j = 0; j < types; ++j) {
    Lane* row = &genes.factor[packed_size(j)];
    for (Index k = 0; k <= j; ++k) {
      const Lane* other = &genes.factor[packed_size(k)];
      Lane total = row[k];
      for (Index m = 0; m < k; ++m) subtract_product(total, row[m], other[m]);
      for (size_t v = 0; v < lanes && k == j; ++v)
        genes.inverse[j][v] = 1 / std::sqrt(std::abs(total[v]) + 1e-300);
      for (size_t v = 0; v < lanes; ++v) row[k][v] = total[v] * genes.inverse[k][v];
    }
    Lane total = genes.step[j];
    for (Index m = 0; m < j; ++m) subtract_product(total, row[m], genes.step[m]);
    for (size_t v = 0; v < lanes; ++v) genes.step[j][v] = total[v] * genes.inverse[j][v];
  }
  for (Index j = types - 1; j >= 0; --j) {
    Lane total = genes.step[j];
    for (Index m = j + 1; m < types; ++m)
      subtract_product(total, genes.factor[packed_index(m, j)], genes.step[m]);
    for (size_t v = 0; v < lanes; ++v) genes.step[j][v] = total[v] * genes.inverse[j][v];
  }
}

/// Plain Newton overshoots where the penalty bends sharply. So the penalty's slope is an unknown of
/// its own, kept between -1 and 1, as in Chan, Golub and Mulet's method for total variation.
DECANT_VECTORISED void minimise(Genes& genes, double lambda) {
  const Index types = std::ssize(genes.step);
  for (Lane& dual : genes.dual) dual.fill(0);
  for (int round = 0; round < 200; ++round) {
    genes.factor = genes.gram;
    Lane unsettled{};
    for (Index j = 0; j < types; ++j) {
      Lane slope = genes.pull[j];
      for (Index k = 0; k < types; ++k)
        subtract_product(slope, genes.gram[packed_index(j, k)], genes.change[k]);
      Lane& diagonal = genes.factor[packed_index(j, j)];
      const Lane change = genes.change[j];
      const Lane pull = genes.pull[j];
      Lane dual = genes.dual[j];
      Lane curvature{};
#pragma omp simd
      for (size_t v = 0; v < lanes; ++v) {
        const double size = std::abs(change[v]) + 1e-100;
        const double fall = loop_exp(-size);
        const double rise =
            size < 1e-2 ? size / 2 - size * size * size / 24 : (1 - fall) / (1 + fall);
        const double secant = rise / size;
        const double tanh = secant * change[v];
        const double excess = size < 1e-2 ? change[v] / 6 : (secant - (1 - rise * rise) / 2) / tanh;
        curvature[v] = secant - dual[v] * excess;
        dual[v] = tanh;
        diagonal[v] += 1e-12 * diagonal[v] + 1e-100 + lambda / 2 * curvature[v];
        slope[v] -= lambda / 2 * tanh;
        const double over = std::abs(slope[v]) - 1e-12 * std::abs(pull[v]) - 1e-8 * lambda * rise;
        unsettled[v] += over > 0 ? over : 0;
      }
      genes.step[j] = slope;
      genes.dual[j] = dual;
      genes.curvature[j] = curvature;
    }
    if (!(std::ranges::max(unsettled) > 0)) return;
    solve_lanes(genes);
    for (Index j = 0; j < types; ++j) {
      for (size_t v = 0; v < lanes; ++v) {
        genes.change[j][v] += genes.step[j][v];
        genes.dual[j][v] =
            std::clamp(genes.dual[j][v] + genes.curvature[j][v] * genes.step[j][v], -1.0, 1.0);
      }
    }
  }
}

}  // namespace

Matrix solve_anchored(const Matrix& grams, const Matrix& crosses, const Matrix& anchor,
                      double lambda, Matrix start) {
  const Index types = anchor.columns();
  Genes genes(types);
  for (Index first = 0; first < anchor.rows(); first += Index{lanes}) {
    for (size_t v = 0; v < lanes; ++v) {
      const Index g = std::min<Index>(first + static_cast<Index>(v), anchor.rows() - 1);
      const auto gram = grams.row(grams.rows() == 1 ? 0 : g);
      for (size_t k = 0; k < gram.size() && (first == 0 || grams.rows() > 1); ++k)
        genes.gram[k][v] = gram[k];
      for (Index j = 0; j < types; ++j) {
        genes.change[j][v] = start(g, j) - anchor(g, j);
        genes.pull[j][v] = crosses(g, j);
        for (Index k = 0; k < types; ++k)
          genes.pull[j][v] -= gram[packed_index(j, k)] * anchor(g, k);
      }
    }
    minimise(genes, lambda);
    for (Index g = first; g < std::min(first + Index{lanes}, anchor.rows()); ++g) {
      for (Index j = 0; j < types; ++j) start(g, j) = anchor(g, j) + genes.change[j][g - first];
    }
  }
  return start;
}

}  // namespace decant::harp
