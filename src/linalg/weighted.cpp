#include "decant/linalg/weighted.hpp"

#include <cmath>

#include "decant/linalg/products.hpp"

namespace decant {

Design::Design(Matrix predictors)
    : predictors_(std::move(predictors)), pairs_(pair_products(predictors_)) {}

Matrix Design::grams(const Matrix& weights) const { return row_products(weights, pairs_); }

Matrix Design::crosses(const Matrix& values) const { return row_products(values, predictors_); }

Matrix Design::fitted(const Matrix& coefficients) const {
  return product(coefficients, predictors_);
}

Matrix Design::quadratic_forms(Matrix packed) const {
  for (Index row = 0; row < packed.rows(); ++row) {
    for (Index j = 0; j < size(); ++j) scale(packed.row(row).subspan(packed_size(j), j), 2);
  }
  return product(packed, pairs_);
}

Matrix unpack(std::span<const double> packed) {
  const auto size = static_cast<Index>(std::sqrt(2 * packed.size()));
  Matrix symmetric(size, size);
  for (Index j = 0; j < size; ++j) {
    for (Index k = 0; k < size; ++k) symmetric(j, k) = packed[packed_index(j, k)];
  }
  return symmetric;
}

void pack(const Matrix& symmetric, std::span<double> packed) {
  for (Index j = 0; j < symmetric.rows(); ++j) {
    for (Index k = 0; k <= j; ++k) packed[packed_index(j, k)] = symmetric(j, k);
  }
}

Matrix pair_products(const Matrix& rows) {
  Matrix pairs(packed_size(rows.rows()), rows.columns());
  for (Index j = 0; j < rows.rows(); ++j) {
    for (Index k = 0; k <= j; ++k) {
      std::ranges::transform(rows.row(j), rows.row(k), pairs.row(packed_index(j, k)).begin(),
                             std::multiplies{});
    }
  }
  return pairs;
}

}  // namespace decant
