#pragma once

#include "decant/core/matrix.hpp"

namespace decant::networks {

/// The normal equations of a mean that is linear in some predictors, and bent by effects along
/// others: `linear' a + level * (effects' b)`. Genes are regressed on samples and samples on genes
/// with this same form; only the axis that is summed differs.
class Bilinear {
 public:
  enum class Sum { along_rows, down_columns };

  struct Equations {
    Matrix gram;
    Vector cross;
  };

  /// Each has a row per predictor.
  Bilinear(Matrix linear, Matrix effects);

  static Index term_count(Index linear, Index effects);
  /// A column of terms for each row, or each column, of the three matrices.
  Matrix terms(Sum axis, const Matrix& weights, const Matrix& levels,
               const Matrix& residuals) const;
  static Equations assemble(std::span<const double> terms, Index linear, Index effects);

  const Matrix& linear() const { return linear_; }
  const Matrix& effects() const { return effects_; }

 private:
  Matrix linear_;
  Matrix effects_;
  Matrix linear_pairs_;
  Matrix mixed_pairs_;
  Matrix effect_pairs_;
};

/// Solves for `linear` coefficients that may not be negative, followed by free ones.
Vector solve_partly_nonnegative(const Bilinear::Equations& equations, Index linear);

}  // namespace decant::networks
