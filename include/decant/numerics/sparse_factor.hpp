#pragma once

#include <memory>
#include <optional>

#include "decant/core/matrix.hpp"

namespace decant {

/// The Cholesky factor of symmetric matrices that share one pattern of entries.
class SparseFactor {
 public:
  /// `places` lists each entry once, and the whole diagonal.
  SparseFactor(Index size, std::span<const Place> places);
  ~SparseFactor();
  SparseFactor(const SparseFactor&) = delete;
  SparseFactor& operator=(const SparseFactor&) = delete;

  /// The entries of the factor, and the products that making it takes. Known before any is made.
  Index entries() const;
  double products() const;

  /// The log-determinant of the matrix with these values; nothing if it is not positive definite.
  std::optional<double> factor(std::span<const double> values);
  /// The inverse of that matrix, at the same places.
  Vector inverse() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace decant
