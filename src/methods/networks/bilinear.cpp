#include "methods/networks/bilinear.hpp"

#include "decant/linalg/products.hpp"
#include "decant/linalg/weighted.hpp"
#include "decant/numerics/constrained.hpp"
#include "decant/numerics/dense.hpp"

namespace decant::networks {

Bilinear::Bilinear(Matrix linear, Matrix effects)
    : linear_(std::move(linear)),
      effects_(std::move(effects)),
      linear_pairs_(pair_products(linear_)),
      mixed_pairs_(effects_.rows() * linear_.rows(), linear_.columns()),
      effect_pairs_(pair_products(effects_)) {
  for (Index k = 0; k < effects_.rows(); ++k) {
    for (Index j = 0; j < linear_.rows(); ++j) {
      std::ranges::transform(effects_.row(k), linear_.row(j),
                             mixed_pairs_.row(k * linear_.rows() + j).begin(), std::multiplies{});
    }
  }
}

Index Bilinear::term_count(Index linear, Index effects) {
  return packed_size(linear + effects) + linear + effects;
}

Matrix Bilinear::terms(Sum axis, const Matrix& weights, const Matrix& levels,
                       const Matrix& residuals) const {
  const auto summed = [&](const Matrix& predictors, const Matrix& values) {
    return axis == Sum::along_rows ? row_products(predictors, values) : product(predictors, values);
  };
  Matrix all = summed(linear_pairs_, weights);
  all.append_rows(summed(linear_, entrywise_product(weights, residuals)));
  if (effects_.rows() == 0) return all;
  const Matrix bent = entrywise_product(weights, levels);
  all.append_rows(summed(mixed_pairs_, bent));
  all.append_rows(summed(effect_pairs_, entrywise_product(bent, levels)));
  all.append_rows(summed(effects_, entrywise_product(bent, residuals)));
  return all;
}

Bilinear::Equations Bilinear::assemble(std::span<const double> terms, Index linear, Index effects) {
  Equations equations{Matrix(linear + effects, linear + effects), Vector(linear + effects)};
  auto next = terms.begin();
  const auto set = [&](Index j, Index k) { equations.gram(j, k) = equations.gram(k, j) = *next++; };
  const auto set_block = [&](Range range) {
    for (Index j = range.begin; j < range.end; ++j) {
      for (Index k = range.begin; k <= j; ++k) set(j, k);
    }
    for (Index j = range.begin; j < range.end; ++j) equations.cross[j] = *next++;
  };
  set_block({0, linear});
  for (Index k = linear; k < linear + effects; ++k) {
    for (Index j = 0; j < linear; ++j) set(k, j);
  }
  set_block({linear, linear + effects});
  return equations;
}

Vector solve_partly_nonnegative(const Bilinear::Equations& equations, Index linear) {
  const auto& [gram, cross] = equations;
  const Range bounded{0, linear};
  const Range free{linear, gram.rows()};
  if (free.size() == 0) return nonnegative_least_squares(gram, cross);
  // Solve for the free coefficients in terms of the others, which leaves a plain bounded problem.
  const Matrix inverse = invert_semidefinite(gram.part(free, free));
  const Matrix coupling = gram.part(bounded, free);
  const Matrix follow = product(coupling, inverse);
  const Matrix lost = row_products(follow, coupling);
  const std::span<const double> free_cross = std::span(cross).subspan(linear);
  Matrix reduced = gram.part(bounded, bounded);
  std::ranges::transform(reduced.values(), lost.values(), reduced.data(), std::minus{});
  Vector reduced_cross = times(follow, free_cross);
  std::ranges::transform(cross, reduced_cross, reduced_cross.begin(), std::minus{});
  Vector solution = nonnegative_least_squares(reduced, reduced_cross);
  const Vector alone = times(inverse, free_cross);
  const Vector shift = times(follow.transposed(), solution);
  std::ranges::transform(alone, shift, std::back_inserter(solution), std::minus{});
  return solution;
}

}  // namespace decant::networks
