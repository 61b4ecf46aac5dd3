#include "decant/methods/markers.hpp"

#include <cmath>
#include <set>

namespace decant::markers {
namespace {

/// Added to every level, so that a ratio of two small and noisy ones does not count as large.
double floor_of(const Matrix& signature) {
  Vector levels;
  for (Index g = 0; g < signature.rows(); ++g) {
    if (const double level = mean(signature.row(g)); level > 0) levels.push_back(level);
  }
  return levels.empty() ? 1 : 0.3 * quantile(std::move(levels), 0.5);
}

}  // namespace

Matrix scores(const Matrix& signature, Assay assay) {
  const Index types = signature.columns();
  Matrix found(signature.rows(), types);
  if (types < 2) return found;
  const double floor = assay == Assay::rna ? floor_of(signature) : 0;
  for (Index g = 0; g < signature.rows(); ++g) {
    const auto row = signature.row(g);
    for (Index j = 0; j < types; ++j) {
      double highest = 0;
      double total = 0;
      double gap = std::numeric_limits<double>::max();
      for (Index k = 0; k < types; ++k) {
        if (k == j) continue;
        highest = std::max(highest, row[k]);
        total += row[k];
        gap = std::min(gap, std::abs(row[j] - row[k]));
      }
      // Against the highest other type alone, a family of like types would have no markers.
      const double others = std::sqrt(highest * total / static_cast<double>(types - 1));
      found(g, j) = assay == Assay::rna ? std::log2((row[j] + floor) / (others + floor)) : gap;
    }
  }
  return found;
}

std::vector<Indices> best(const Matrix& scores, Index count) {
  std::vector<Indices> lists;
  for (Index j = 0; j < scores.columns(); ++j) {
    lists.push_back(descending_order(scores.column(j)));
    lists.back().resize(std::min(count, scores.rows()));
  }
  return lists;
}

Indices united(const std::vector<Indices>& lists) {
  std::set<Index> all;
  for (const Indices& list : lists) all.insert(list.begin(), list.end());
  return {all.begin(), all.end()};
}

Vector specificity(const Matrix& signature) {
  const auto types = static_cast<double>(signature.columns());
  Vector found(signature.rows(), 1.0);
  const double floor = floor_of(signature);
  for (Index g = 0; g < signature.rows() && types > 1; ++g) {
    const double total = sum(signature.row(g)) + types * floor;
    for (const double level : signature.row(g)) {
      const double share = std::max(level + floor, floor) / total;
      found[g] += share * std::log(share) / std::log(types);
    }
    found[g] = std::max(found[g], 0.0);
  }
  return found;
}

Vector level_weights(const Matrix& signature, Assay assay) {
  Vector weights(signature.rows(), 1.0);
  const double floor = quantile(signature.values(), 0.5) + 1e-3 * mean(signature.values());
  for (Index g = 0; g < signature.rows() && assay == Assay::rna; ++g)
    weights[g] = std::pow(mean(signature.row(g)) / floor + 1, -2);
  return weights;
}

std::vector<std::pair<Index, Index>> near_identical_types(const Matrix& signature) {
  // Each feature counts alike, as it does under the fit's weights.
  Matrix relative = signature;
  for (Index g = 0; g < relative.rows(); ++g) {
    const double level = sum(relative.row(g));
    if (level > 0) scale(relative.row(g), 1 / level);
  }
  const Matrix profiles = relative.transposed();
  std::vector<std::pair<Index, Index>> pairs;
  for (Index j = 0; j < profiles.rows(); ++j) {
    for (Index k = j + 1; k < profiles.rows(); ++k) {
      const auto a = profiles.row(j);
      const auto b = profiles.row(k);
      if (dot(a, b) > 0.9995 * std::sqrt(dot(a, a) * dot(b, b))) pairs.emplace_back(j, k);
    }
  }
  return pairs;
}

}  // namespace decant::markers
