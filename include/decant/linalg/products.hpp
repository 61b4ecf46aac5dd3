#pragma once

#include <string>

#include "decant/core/matrix.hpp"

/// Products within one thread, on the BLAS. Threads and ranks come from the `Context`.
namespace decant {

/// `left * right`.
Matrix product(const Matrix& left, const Matrix& right);
/// `left * right'`: the dot product of every row of `left` with every row of `right`.
Matrix row_products(const Matrix& left, const Matrix& right);
/// `left' * right`.
Matrix column_products(const Matrix& left, const Matrix& right);

/// Rows of equal length that lie `stride` apart in memory.
template <class T>
struct Rows {
  const T* data;
  Index count;
  Index length;
  Index stride;
};

/// `result = left * right' + keep * result`; the result has `right.count` columns.
void row_products(Rows<float> left, Rows<float> right, float* result, float keep = 0);
void row_products(Rows<double> left, Rows<double> right, double* result, double keep = 0);

/// Replaces the rows, which must not outnumber the columns, by an orthonormal basis of their span.
void orthonormalise_rows(Matrix& rows);

/// Makes the BLAS ready: one thread, and a kernel that suits the processor. Returns the kernel's
/// name. The functions above call it themselves.
const std::string& prepare_blas();

}  // namespace decant
