#pragma once

#include "decant/core/matrix.hpp"

namespace decant {

/// Many weighted regressions on one design, each with its own weights. With the products of every
/// pair of predictors at hand, all their Gram matrices are one matrix product.
class Design {
 public:
  Design() = default;
  /// `predictors` has a row per predictor and a column per observation.
  explicit Design(Matrix predictors);

  Index size() const { return predictors_.rows(); }
  const Matrix& predictors() const { return predictors_; }

  /// For each row of `weights`, its Gram matrix, packed into a row.
  Matrix grams(const Matrix& weights) const;
  /// For each row of `values`, its dot product with each predictor.
  Matrix crosses(const Matrix& values) const;
  /// For each row of `coefficients`, the fitted values.
  Matrix fitted(const Matrix& coefficients) const;
  /// For each packed matrix `C` in a row of `packed`, `x' C x` at each observation `x`.
  Matrix quadratic_forms(Matrix packed) const;

 private:
  Matrix predictors_;
  Matrix pairs_;
};

/// A symmetric matrix is packed as its lower triangle, row by row.
constexpr Index packed_size(Index size) { return size * (size + 1) / 2; }
constexpr Index packed_index(Index j, Index k) {
  return j >= k ? packed_size(j) + k : packed_size(k) + j;
}
Matrix unpack(std::span<const double> packed);
void pack(const Matrix& symmetric, std::span<double> packed);

/// The product of each pair of rows, in packed order.
Matrix pair_products(const Matrix& rows);

}  // namespace decant
