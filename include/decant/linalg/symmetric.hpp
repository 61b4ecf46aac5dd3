#pragma once

#include <array>
#include <optional>

#include "decant/parallel/context.hpp"

namespace decant {

/// The ranks of a context, laid out in rows and columns. With one rank it needs no ScaLAPACK.
class Grid {
 public:
  /// As square as the ranks allow, unless `rows` is given. Collective, and so is the destructor.
  explicit Grid(const Context& context, int rows = 0, int block_size = 64);
  ~Grid();
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;

  const Context& context() const { return context_; }
  bool is_shared() const { return context_.ranks() > 1; }

 private:
  friend class SymmetricMatrix;

  Context context_;
  int block_size_;
  int rows_ = 1;
  int columns_ = 1;
  int own_row_ = 0;
  int own_column_ = 0;
  int system_ = -1;
  int handle_ = -1;
};

/// A symmetric matrix, dealt block-cyclically over a grid, so that no rank holds it whole. Only its
/// lower triangle counts. The methods that change or gather it are collective.
class SymmetricMatrix {
 public:
  /// All zeros.
  SymmetricMatrix(const Grid& grid, Index size);

  const Grid& grid() const { return *grid_; }
  Index size() const { return size_; }
  /// The rows and columns that this rank holds, ascending.
  const Indices& rows() const { return rows_; }
  const Indices& columns() const { return columns_; }
  /// This rank's part, with a row for each of `columns()` and a column for each of `rows()`.
  Matrix& local() { return local_; }
  const Matrix& local() const { return local_; }

  /// Sets these entries, which every rank lists, and zeroes the others.
  void assign(std::span<const Place> places, std::span<const double> values);
  Vector gather(std::span<const Place> places) const;
  void add_to_diagonal(std::span<const double> amounts);

  /// Replaces the matrix by its Cholesky factor, and returns its log-determinant; or nothing, if it
  /// was not positive definite.
  std::optional<double> factor();
  /// Replaces the Cholesky factor by the inverse of the matrix.
  void invert_factored();
  /// Replaces the matrix by the nearest positive semidefinite one.
  void project();
  /// On one rank, copies the lower triangle into the upper.
  void mirror();

 private:
  std::optional<Index> offset_of(Place place) const;
  std::array<int, 9> descriptor() const;
  Vector decompose(SymmetricMatrix& vectors);

  const Grid* grid_;
  Index size_;
  Indices rows_;
  Indices columns_;
  Matrix local_;
};

}  // namespace decant
