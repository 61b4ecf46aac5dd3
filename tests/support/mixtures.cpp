#include "support/mixtures.hpp"

#include <cmath>

#include "decant/core/random.hpp"
#include "decant/linalg/products.hpp"
#include "decant/methods/score.hpp"

namespace decant::test {

SourcePtr source(const Matrix& values) {
  return source_of({numbered("g", values.rows()), numbered("s", values.columns()), values});
}

fractions::Result Mixtures::fit(const fractions::Options& options, const Context& context) const {
  return fractions::fit(context, {*source(bulk), signature, assay}, options);
}

double Mixtures::error(const fractions::Result& result) const {
  return score::compare_fractions({result.fractions}, truth)(0, 0);
}

double Mixtures::coverage(const fractions::Result& result) const {
  return score::compare_fractions({result.fractions, result.lower, result.upper}, truth)(0, 3);
}

Matrix random_fractions(Index samples, Index types, Index seed) {
  Random random(seed, "fractions");
  Matrix fractions(samples, types);
  for (double& value : fractions.values()) value = random.gamma(1);
  for (Index i = 0; i < samples; ++i) scale(fractions.row(i), 1 / sum(fractions.row(i)));
  return fractions;
}

Matrix draw_counts(const Matrix& signature, const Matrix& truth, Index seed) {
  Random random(seed, "counts");
  Matrix bulk = row_products(signature, truth);
  for (double& value : bulk.values())
    value = random.poisson(value * std::exp(0.2 * random.normal()));
  return bulk;
}

Mixtures counts(Index genes, Index types, Index samples, Index seed) {
  Random random(seed, "signature");
  Matrix signature(genes, types);
  for (Index g = 0; g < genes; ++g) {
    const double level = 4 + 1.5 * random.normal();
    for (double& value : signature.row(g)) value = std::exp(level + 0.5 * random.normal());
    if (2 * g < genes) signature(g, g % types) *= 10;
  }
  const Matrix truth = random_fractions(samples, types, seed);
  return {signature, truth, draw_counts(signature, truth, seed)};
}

}  // namespace decant::test
