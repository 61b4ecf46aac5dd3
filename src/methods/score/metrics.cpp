#include <cmath>

#include "decant/linalg/products.hpp"
#include "decant/methods/score.hpp"
#include "decant/numerics/statistics.hpp"

namespace decant::score {
namespace {

Indices complete_rows(const Matrix& first, const Matrix& second) {
  return indices_where(first.rows(), [&](Index i) {
    return !any_missing(first.row(i)) && !any_missing(second.row(i));
  });
}

Vector row_correlations(const Matrix& left, const Matrix& right) {
  Vector found;
  for (Index i = 0; i < left.rows(); ++i) found.push_back(correlation(left.row(i), right.row(i)));
  return found;
}

/// Fisher's z of each row's correlation has a variance of one over its length less three.
Vector test_rows(const Matrix& first, const Matrix& second, const Matrix& truth) {
  if (truth.columns() <= 3 || truth.rows() == 0) return {missing, missing};
  const auto fisher = [&](const Matrix& estimates) {
    Vector values = row_correlations(estimates, truth);
    for (double& r : values) r = std::atanh(std::clamp(r, -1 + 1e-12, 1 - 1e-12));
    return mean(values);
  };
  const double z = (fisher(first) - fisher(second)) *
                   std::sqrt(static_cast<double>((truth.columns() - 3) * truth.rows()) / 2);
  return {z, two_sided_tail(z)};
}

}  // namespace

Vector summarise(const Matrix& estimates, const Matrix& truth, Vector rebuilt) {
  const Indices rows = complete_rows(estimates, truth);
  if (rows.empty()) return {Vector(metric_names.size(), missing)};
  const Matrix found = estimates.pick_rows(rows);
  const Matrix expected = truth.pick_rows(rows);
  Vector errors = found.values();
  add_scaled(errors, expected.values(), -1);
  for (double& error : errors) error = std::abs(error);
  std::erase_if(rebuilt, [](double r) { return std::isnan(r); });
  return {mean(row_correlations(found.transposed(), expected.transposed())),
          mean(row_correlations(found, expected)),
          correlation(found.values(), expected.values()),
          std::sqrt(dot(errors, errors) / static_cast<double>(errors.size())),
          mean(errors),
          mean(rebuilt)};
}

Matrix test_difference(const Matrix& first, const Matrix& second, const Matrix& truth) {
  const Indices rows = complete_rows(entrywise_product(first, second), truth);
  const Matrix one = first.pick_rows(rows);
  const Matrix other = second.pick_rows(rows);
  const Matrix expected = truth.pick_rows(rows);
  Matrix tests;
  tests.append_row(test_rows(one.transposed(), other.transposed(), expected.transposed()));
  tests.append_row(test_rows(one, other, expected));
  return tests;
}

Vector reconstruction(const Context& context, const Source& bulk, const Matrix& signature,
                      const Matrix& fractions) {
  const Blocks blocks{bulk.sample_count(), 16};
  return context.gather(context.map(blocks.count(), [&](Index block) {
    const Matrix values = bulk.read_samples(blocks[block]).transposed();
    const Matrix fitted =
        row_products(fractions.part(blocks[block], {0, fractions.columns()}), signature);
    Vector found;
    for (Index i = 0; i < values.rows(); ++i) {
      const Indices known = indices_where(
          values.columns(), [&](Index g) { return !std::isnan(values(i, g) + fitted(i, g)); });
      found.push_back(known.empty() ? missing
                                    : correlation(pick(to_vector(values.row(i)), known),
                                                  pick(to_vector(fitted.row(i)), known)));
    }
    return found;
  }));
}

}  // namespace decant::score
