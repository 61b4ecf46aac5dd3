#include "decant/linalg/symmetric.hpp"

#include <cblas.h>
#include <mpi.h>

#include <array>
#include <cmath>

#include "decant/linalg/products.hpp"
#include "linalg/fortran.hpp"
#include "parallel/communicator.hpp"

extern "C" int Csys2blacs_handle(MPI_Comm communicator);  // NOLINT(readability-identifier-naming)

namespace decant {
namespace {

constexpr int one = 1;

Indices dealt_to(Index size, Index block, Index place, Index places) {
  return indices_where(size, [&](Index i) { return i / block % places == place; });
}

void check(int status, const char* routine) {
  if (status != 0)
    throw std::runtime_error(std::string(routine) + " failed with status " +
                             std::to_string(status));
}

}  // namespace

Grid::Grid(const Context& context, int rows, int block_size)
    : context_(context), block_size_(block_size) {
  prepare_blas();
  if (!is_shared()) return;
  rows_ = rows > 0 ? rows : static_cast<int>(std::sqrt(context.ranks()));
  while (context.ranks() % rows_ != 0) --rows_;
  columns_ = context.ranks() / rows_;
  context.agree();
  handle_ = system_ = Csys2blacs_handle(MPI_Comm_f2c(context.communicator().handle()));
  Cblacs_gridinit(&handle_, "R", rows_, columns_);
  Cblacs_gridinfo(handle_, &rows_, &columns_, &own_row_, &own_column_);
}

Grid::~Grid() {
  if (!is_shared()) return;
  Cblacs_gridexit(handle_);
  Cfree_blacs_system_handle(system_);
}

SymmetricMatrix::SymmetricMatrix(const Grid& grid, Index size)
    : grid_(&grid),
      size_(size),
      rows_(dealt_to(size, grid.block_size_, grid.own_row_, grid.rows_)),
      columns_(dealt_to(size, grid.block_size_, grid.own_column_, grid.columns_)),
      // ScaLAPACK wants room for one entry even on a rank that holds none.
      local_(std::max<Index>(1, std::ssize(columns_)), std::max<Index>(1, std::ssize(rows_))) {}

std::array<int, 9> SymmetricMatrix::descriptor() const {
  const int block = grid_->block_size_;
  return {1, grid_->handle_,          narrow(size_), narrow(size_), block, block, 0,
          0, narrow(local_.columns())};
}

std::optional<Index> SymmetricMatrix::offset_of(Place place) const {
  if (!grid_->is_shared()) return place.column * size_ + place.row;
  const Index block = grid_->block_size_;
  if (place.row / block % grid_->rows_ != grid_->own_row_ ||
      place.column / block % grid_->columns_ != grid_->own_column_) {
    return {};
  }
  const auto local = [&](Index i, Index places) {
    return i / (block * places) * block + i % block;
  };
  return local(place.column, grid_->columns_) * local_.columns() + local(place.row, grid_->rows_);
}

void SymmetricMatrix::assign(std::span<const Place> places, std::span<const double> values) {
  std::ranges::fill(local_.values(), 0);
  for (size_t k = 0; k < places.size(); ++k) {
    if (const auto offset = offset_of(places[k])) local_.data()[*offset] = values[k];
  }
}

Vector SymmetricMatrix::gather(std::span<const Place> places) const {
  const auto fill = [&](Index /*rank*/, std::span<double> values) {
    for (size_t k = 0; k < places.size(); ++k) {
      if (const auto offset = offset_of(places[k])) values[k] = local_.data()[*offset];
    }
  };
  if (grid_->is_shared())
    return grid_->context_.sum(grid_->context_.ranks(), std::ssize(places), fill);
  Vector values(places.size());
  fill(0, values);
  return values;
}

void SymmetricMatrix::add_to_diagonal(std::span<const double> amounts) {
  for (Index i = 0; i < size_; ++i) {
    if (const auto offset = offset_of({i, i})) local_.data()[*offset] += amounts[i];
  }
}

std::optional<double> SymmetricMatrix::factor() {
  const int n = narrow(size_);
  int status = 0;
  if (grid_->is_shared()) {
    grid_->context_.agree();
    pdpotrf_("L", &n, local_.data(), &one, &one, descriptor().data(), &status, 1);
  } else {
    dpotrf_("L", &n, local_.data(), &n, &status, 1);
  }
  if (status != 0) return {};
  std::vector<Place> diagonal;
  for (Index i = 0; i < size_; ++i) diagonal.push_back({i, i});
  double log_determinant = 0;
  for (const double root : gather(diagonal)) log_determinant += 2 * std::log(root);
  return std::isfinite(log_determinant) ? std::optional(log_determinant) : std::nullopt;
}

void SymmetricMatrix::invert_factored() {
  const int n = narrow(size_);
  int status = 0;
  if (grid_->is_shared()) {
    grid_->context_.agree();
    pdpotri_("L", &n, local_.data(), &one, &one, descriptor().data(), &status, 1);
  } else {
    dpotri_("L", &n, local_.data(), &n, &status, 1);
  }
  check(status, "the inverse");
}

/// Returns the eigenvalues. The matrix itself is overwritten.
Vector SymmetricMatrix::decompose(SymmetricMatrix& vectors) {
  const int n = narrow(size_);
  Vector values(n);
  Vector work(1);
  std::vector<int> integers(1);
  int status = 0;
  const auto call = [&](int room, int integer_room) {
    grid_->context_.agree();
    if (grid_->is_shared()) {
      pdsyevd_("V", "L", &n, local_.data(), &one, &one, descriptor().data(), values.data(),
               vectors.local_.data(), &one, &one, descriptor().data(), work.data(), &room,
               integers.data(), &integer_room, &status, 1, 1);
    } else {
      dsyevd_("V", "L", &n, local_.data(), &n, values.data(), work.data(), &room, integers.data(),
              &integer_room, &status, 1, 1);
    }
    check(status, "the eigendecomposition");
  };
  call(-1, -1);
  // ScaLAPACK asks for too little for its back-transformation when the matrix is small.
  const Index block = grid_->block_size_;
  work.resize(static_cast<size_t>(work[0]) + 4 * block * (size_ + block));
  integers.resize(integers[0]);
  if (work.size() > std::numeric_limits<int>::max()) throw std::bad_alloc();
  call(narrow(std::ssize(work)), narrow(std::ssize(integers)));
  if (!grid_->is_shared()) std::swap(local_, vectors.local_);
  return values;
}

void SymmetricMatrix::mirror() {
  for (Index j = 0; j < size_ && !grid_->is_shared(); ++j) {
    for (Index k = 0; k < j; ++k) local_(j, k) = local_(k, j);
  }
}

void SymmetricMatrix::project() {
  SymmetricMatrix vectors(*grid_, size_);
  const Vector values = decompose(vectors);
  for (Index c = 0; c < std::ssize(columns_); ++c) {
    scale(vectors.local_.row(c), std::sqrt(std::max(0.0, values[columns_[c]])));
  }
  const int n = narrow(size_);
  if (grid_->is_shared()) {
    constexpr double unit = 1;
    constexpr double zero = 0;
    pdsyrk_("L", "N", &n, &n, &unit, vectors.local_.data(), &one, &one, descriptor().data(), &zero,
            local_.data(), &one, &one, descriptor().data());
  } else {
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, n, n, 1, vectors.local_.data(), n, 0,
                local_.data(), n);
  }
}

}  // namespace decant
