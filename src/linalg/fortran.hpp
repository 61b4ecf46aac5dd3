#pragma once

#include "decant/core/index.hpp"

// NOLINTBEGIN(readability-identifier-naming): the libraries' own names
extern "C" {
void dgeqrf_(const int* m, const int* n, double* a, const int* lda, double* tau, double* work,
             const int* lwork, int* info);
void dorgqr_(const int* m, const int* n, const int* k, double* a, const int* lda, const double* tau,
             double* work, const int* lwork, int* info);
}
// NOLINTEND(readability-identifier-naming)

namespace decant {

inline int narrow(Index value) { return static_cast<int>(value); }

}  // namespace decant
