#include "methods/networks/pair_regression.hpp"

#include <cmath>

#include "decant/core/vectorised.hpp"
#include "decant/linalg/products.hpp"

namespace decant::networks {
namespace {

constexpr Index strip_height = 64;
constexpr Index samples_at_once = 512;

template <class T>
[[gnu::always_inline]] inline void multiply(const T* __restrict a, const T* __restrict b, Index count,
                                            T* __restrict result) {
  for (Index i = 0; i < count; ++i) result[i] = a[i] * b[i];
}

/// Gauss-Jordan on the matrix [A b; b' 0] of each lane, in place. It leaves -A^-1, A^-1 b and
/// -b' A^-1 b. A pair whose samples cannot tell the types apart ends with huge variances.
template <class T>
[[gnu::always_inline]] inline void sweep(T* values, Index types) {
  constexpr Index lanes = SolvedPairs<T>::lanes;
  const auto at = [&](Index j, Index k) { return values + packed_index(j, k) * lanes; };
  std::array<T, lanes> inverse;  // NOLINT(cppcoreguidelines-pro-type-member-init): set before use
  std::array<T, lanes> ratio;    // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (Index pivot = 0; pivot < types; ++pivot) {
    T* diagonal = at(pivot, pivot);
    for (Index lane = 0; lane < lanes; ++lane) {
      inverse[lane] = 1 / std::max(diagonal[lane], T{1e-18F});
      diagonal[lane] = -inverse[lane];
    }
    // Going upward, the rows still to be used have not yet been scaled.
    for (Index j = types; j >= 0; --j) {
      if (j == pivot) continue;
      T* own = at(j, pivot);
      for (Index lane = 0; lane < lanes; ++lane) ratio[lane] = own[lane] * inverse[lane];
      for (Index k = 0; k <= j; ++k) {
        if (k == pivot) continue;
        T* entry = at(j, k);
        const T* other = at(k, pivot);
#pragma omp simd
        for (Index lane = 0; lane < lanes; ++lane) entry[lane] -= ratio[lane] * other[lane];
      }
      for (Index lane = 0; lane < lanes; ++lane) own[lane] = ratio[lane];
    }
  }
}

// Clones cannot be made of templates.
DECANT_VECTORISED void multiply_values(const float* a, const float* b, Index count, float* result) {
  multiply(a, b, count, result);
}
DECANT_VECTORISED void multiply_values(const double* a, const double* b, Index count, double* result) {
  multiply(a, b, count, result);
}
DECANT_VECTORISED void sweep_lanes(float* values, Index types) { sweep(values, types); }
DECANT_VECTORISED void sweep_lanes(double* values, Index types) { sweep(values, types); }

template <class T>
void append(std::vector<T>& values, const Matrix& more) {
  values.insert(values.end(), more.values().begin(), more.values().end());
}

}  // namespace

std::pair<Index, Index> Tiling::panels_of(Index tile) {
  const auto target = static_cast<Index>((std::sqrt(static_cast<double>(8 * tile + 1)) - 1) / 2);
  return {tile - packed_size(target), target};
}

template <class T>
void PairRegression<T>::Panel::add(const Matrix& weighted_residuals, const Matrix& gene_weights) {
  append(signal, weighted_residuals);
  append(weights, gene_weights);
}

template <class T>
PairRegression<T>::PairRegression(const Context& context, const Matrix& squares, Index genes,
                                  WeightBasis basis)
    : types_(squares.rows()),
      samples_(squares.columns()),
      tiling_(genes),
      basis_(std::move(basis)),
      store_(context) {
  append(squares_, squares);
  if (basis_.rank == 0) append(square_pairs_, pair_products(squares));
  // Products of tiny fractions would be subnormal, which some processors handle very slowly.
  for (auto* values : {&squares_, &square_pairs_}) {
    std::ranges::replace_if(*values, [](T value) { return value < 1e-20F; }, T{0});
  }
}

template <class T>
void PairRegression<T>::put(Index panel, Panel values) {
  if constexpr (std::is_same_v<T, float>) {
    if (basis_.rank > 0) {
      const Index genes = tiling_.panels()[panel].size();
      std::vector<float> features(genes * weight_length());
      row_products({values.weights.data(), genes, samples_, samples_},
                   {basis_.patterns.data(), weight_length(), samples_, samples_}, features.data());
      values.weights = std::move(features);
    }
  }
  store_.put(2 * panel, std::move(values.signal));
  store_.put(2 * panel + 1, std::move(values.weights));
}

template <class T>
PairRegression<T>::Cursor::Cursor(const PairRegression& regression, Index tile)
    : regression_(regression) {
  const auto [source_panel, target_panel] = Tiling::panels_of(tile);
  sources_ = regression.tiling_.panels()[source_panel];
  targets_ = regression.tiling_.panels()[target_panel];
  for (const size_t side : {0, 1}) {
    const Index panel = side == 0 ? source_panel : target_panel;
    const Index genes = (side == 0 ? sources_ : targets_).size();
    const BlockStore& store = regression.store_;
    signals_.at(side) = store.view(2 * panel, {0, genes * regression.samples_}, buffers_.at(side)).data();
    weights_.at(side) =
        store.view(2 * panel + 1, {0, genes * regression.weight_length()}, buffers_.at(2 + side)).data();
  }
  solved_.types = regression.types_;
  solved_.values.resize(packed_size(regression.types_ + 1) * SolvedPairs<T>::lanes);
}

/// One product serves all predictors: each scales its own copy of the strip's rows.
template <class T>
void PairRegression<T>::Cursor::multiply_exactly(const std::vector<T>& predictors, const T* sources,
                                                 const T* targets, T* sums) {
  const Index samples = regression_.samples_;
  const Index count = std::ssize(predictors) / samples;
  const Blocks chunks{samples, Blocks{samples, Blocks{samples, samples_at_once}.count()}.count()};
  stacked_.resize(std::max<size_t>(stacked_.size(), count * strip_.size() * chunks.size));
  for (Index c = 0; c < chunks.count(); ++c) {
    const Range chunk = chunks[c];
    for (Index row = 0; row < strip_.size(); ++row) {
      for (Index j = 0; j < count; ++j) {
        multiply_values(sources + (strip_.begin + row) * samples + chunk.begin,
                        &predictors[j * samples + chunk.begin], chunk.size(),
                        &stacked_[(j * strip_.size() + row) * chunk.size()]);
      }
    }
    row_products({stacked_.data(), count * strip_.size(), chunk.size(), chunk.size()},
                 {targets + columns_.begin * samples + chunk.begin, columns_.size(), chunk.size(), samples},
                 sums, c == 0 ? T{0} : T{1});
  }
}

template <class T>
void PairRegression<T>::Cursor::multiply_strip() {
  strip_ = {strip_.end, std::min(sources_.size(), strip_.end + strip_height)};
  columns_ = {sources_.begin == targets_.begin ? strip_.begin : 0, targets_.size()};
  const Index planes = packed_size(regression_.types_);
  const Index plane = strip_.size() * columns_.size();
  sums_.resize(std::max<size_t>(sums_.size(), (planes + regression_.types_) * plane + SolvedPairs<T>::lanes));
  multiply_exactly(regression_.squares_, signals_[0], signals_[1], &sums_[planes * plane]);
  const Index rank = regression_.basis_.rank;
  if (rank == 0) return multiply_exactly(regression_.square_pairs_, weights_[0], weights_[1], sums_.data());
  const Index length = regression_.weight_length();
  for (Index k = 0; k < planes; ++k) {
    row_products({weights_[0] + strip_.begin * length + k * rank, strip_.size(), rank, length},
                 {weights_[1] + columns_.begin * length + k * rank, columns_.size(), rank, length},
                 &sums_[k * plane]);
  }
}

template <class T>
const SolvedPairs<T>* PairRegression<T>::Cursor::next() {
  constexpr Index lanes = SolvedPairs<T>::lanes;
  if (column_ >= columns_.end) {
    if (++row_ >= strip_.end) {
      if (strip_.end == sources_.size()) return nullptr;
      multiply_strip();
      row_ = strip_.begin;
    }
    column_ = columns_.begin;
  }
  solved_.source = sources_.begin + row_;
  solved_.first_target = targets_.begin + column_;
  solved_.valid.end = std::min(lanes, columns_.end - column_);
  solved_.valid.begin = std::clamp<Index>(solved_.source + 1 - solved_.first_target, 0, solved_.valid.end);
  const Index planes = packed_size(solved_.types + 1) - 1;
  const T* first = &sums_[(row_ - strip_.begin) * columns_.size() + column_ - columns_.begin];
  for (Index k = 0; k < planes; ++k) {
    std::copy_n(first + k * strip_.size() * columns_.size(), lanes, &solved_.values[k * lanes]);
  }
  std::fill_n(&solved_.values[planes * lanes], lanes, T{0});
  sweep_lanes(solved_.values.data(), solved_.types);
  column_ += lanes;
  return &solved_;
}

template class PairRegression<float>;
template class PairRegression<double>;

}  // namespace decant::networks
