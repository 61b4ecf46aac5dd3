#include "decant/numerics/sparse_factor.hpp"

#include <Eigen/SparseCholesky>
#include <cmath>

namespace decant {
namespace {

using Sparse = Eigen::SparseMatrix<double, Eigen::ColMajor, Index>;

struct Solver : Eigen::SimplicialLDLT<Sparse> {
  /// Strictly lower, with ascending rows in each column.
  const Sparse& lower() const { return m_matrix; }
  Index column_size(Index j) const {
    return m_matrix.outerIndexPtr()[j + 1] - m_matrix.outerIndexPtr()[j];
  }
};

Index offset_in(const Sparse& matrix, Index row, Index column) {
  const Index* rows = matrix.innerIndexPtr();
  return std::lower_bound(rows + matrix.outerIndexPtr()[column],
                          rows + matrix.outerIndexPtr()[column + 1], row) -
         rows;
}

}  // namespace

struct SparseFactor::State {
  std::vector<Place> places;
  Sparse matrix;
  Indices offsets;
  Solver solver;
};

SparseFactor::SparseFactor(Index size, std::span<const Place> places)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.places.assign(places.begin(), places.end());
  std::vector<Eigen::Triplet<double, Index>> ones;
  for (const Place& place : places) ones.emplace_back(place.row, place.column, 1);
  state.matrix.resize(size, size);
  state.matrix.setFromTriplets(ones.begin(), ones.end());
  for (const Place& place : places)
    state.offsets.push_back(offset_in(state.matrix, place.row, place.column));
  state.solver.analyzePattern(state.matrix);
}

SparseFactor::~SparseFactor() = default;

Index SparseFactor::entries() const {
  return state_->solver.lower().nonZeros() + state_->matrix.rows();
}

double SparseFactor::products() const {
  double total = 0;
  for (Index j = 0; j < state_->matrix.rows(); ++j)
    total += std::pow(state_->solver.column_size(j), 2) / 2;
  return total;
}

std::optional<double> SparseFactor::factor(std::span<const double> values) {
  State& state = *state_;
  for (size_t k = 0; k < values.size(); ++k) state.matrix.valuePtr()[state.offsets[k]] = values[k];
  state.solver.factorize(state.matrix);
  if (state.solver.info() != Eigen::Success) return {};
  double log_determinant = 0;
  for (const double pivot : state.solver.vectorD()) log_determinant += std::log(pivot);
  return std::isfinite(log_determinant) ? std::optional(log_determinant) : std::nullopt;
}

// Takahashi's recurrence: from the last column back, the inverse on the factor's own pattern needs
// no entry outside that pattern.
Vector SparseFactor::inverse() const {
  const Sparse& lower = state_->solver.lower();
  const Index* starts = lower.outerIndexPtr();
  const Index* rows = lower.innerIndexPtr();
  const double* factors = lower.valuePtr();
  const Eigen::VectorXd pivots = state_->solver.vectorD();
  Vector below(lower.nonZeros());
  Vector diagonal(lower.rows());
  for (Index j = lower.rows() - 1; j >= 0; --j) {
    for (Index a = starts[j]; a < starts[j + 1]; ++a) {
      const Index k = rows[a];
      double own = below[a] - diagonal[k] * factors[a];
      for (Index b = a + 1, at = starts[k]; b < starts[j + 1]; ++b) {
        while (rows[at] < rows[b]) ++at;
        own -= below[at] * factors[b];
        below[b] -= below[at] * factors[a];
      }
      below[a] = own;
    }
    diagonal[j] = 1 / pivots[j];
    for (Index a = starts[j]; a < starts[j + 1]; ++a) diagonal[j] -= below[a] * factors[a];
  }
  const auto& order = state_->solver.permutationP().indices();
  Vector values;
  for (const Place& place : state_->places) {
    const auto [column, row] = std::minmax(order[place.row], order[place.column]);
    values.push_back(row == column ? diagonal[row] : below[offset_in(lower, row, column)]);
  }
  return values;
}

}  // namespace decant
