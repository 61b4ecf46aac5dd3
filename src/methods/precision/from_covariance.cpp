#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/random.hpp"
#include "decant/numerics/components.hpp"
#include "decant/numerics/statistics.hpp"
#include "methods/precision/lasso.hpp"

namespace decant::precision {
namespace {

constexpr Index matrices_held = 4;

class CovarianceProblem {
 public:
  CovarianceProblem(const Context& context, const Source& covariance)
      : context_(context),
        covariance_(covariance),
        size_(covariance.feature_count()),
        blocks_{size_, 64} {
    if (covariance.sample_count() != size_)
      throw std::invalid_argument("the covariance must be square");
    read_deviations();
  }

  const Vector& deviations() const { return deviations_; }

  /// On the scale of correlations, an entry's penalty is the product of its genes' `roots`.
  Assembled solve(const Vector& roots, const LassoSettings& settings) const {
    const std::vector<Indices> components = find_components(roots);
    Indices bytes;
    for (const Indices& genes : components)
      bytes.push_back(matrices_held * 8 * std::ssize(genes) * std::ssize(genes));
    return solve_components(
        context_, components, deviations_, bytes, [&](const Grid& grid, Index k) {
          const Indices& genes = components[k];
          if (genes.size() == 1)
            return Piece{{{.place = {0, 0}, .covariance = 1, .value = 1}}, true, 1};
          return graphical_lasso(load(grid, genes), pick(deviations_, genes), pick(roots, genes),
                                 settings);
        });
  }

  /// Most pairs of genes are unlinked, and the correlation of such a pair has the variance 1 / N.
  double judge_sample_size() const {
    Vector sizes;
    for (Index k = 0; k < std::min<Index>(size_, 64); ++k) {
      const Index g = k * size_ / std::min<Index>(size_, 64);
      const Matrix row = covariance_.read_features({g, g + 1});
      for (Index other = 0; other < size_; ++other) {
        if (other != g)
          sizes.push_back(std::abs(row(0, other)) / (deviations_[g] * deviations_[other]));
      }
    }
    return size_ < 2
               ? 10
               : std::clamp(std::pow(two_sided_quantile(0.5) / quantile(sizes, 0.5), 2), 10.0, 1e6);
  }

 private:
  void read_deviations() {
    deviations_ = context_.gather(context_.map(blocks_.count(), [&](Index block) {
      const Matrix tile = covariance_.read(blocks_[block], blocks_[block]);
      Vector roots;
      for (Index k = 0; k < tile.rows(); ++k) {
        if (!(tile(k, k) > 0)) {
          throw InputError("the covariance gives {} a variance of {}. Remove that gene.",
                           covariance_.features()[blocks_[block].begin + k], tile(k, k));
        }
        roots.push_back(std::sqrt(tile(k, k)));
      }
      return roots;
    }));
  }

  /// Genes that no entry above its penalty joins are separate problems. The same pass checks the
  /// matrix: if it is symmetric, it maps a random vector as its transpose does.
  std::vector<Indices> find_components(const Vector& roots) const {
    Vector probe;
    Vector bars;
    Random random(0, "symmetry");
    for (Index g = 0; g < size_; ++g) {
      probe.push_back(random.normal() / deviations_[g]);
      bars.push_back(roots[g] * deviations_[g]);
    }
    Shards<std::array<Index, 2>> links(blocks_.count());
    const Vector gaps =
        context_.sum(blocks_.count(), size_, [&](Index block, std::span<double> own) {
          const Matrix rows = covariance_.read_features(blocks_[block]);
          Components forest(size_);
          for (Index g = blocks_[block].begin; g < blocks_[block].end; ++g) {
            const auto row = rows.row(g - blocks_[block].begin);
            if (any_missing(row)) {
              throw InputError(
                  "the covariance has a missing value for {}. Fill it in, or remove that gene.",
                  covariance_.features()[g]);
            }
            own[g] -= dot(row, probe);
            add_scaled(own, row, probe[g]);
            for (Index other = 0; other < g; ++other) {
              if (std::abs(row[other]) > bars[g] * bars[other] && forest.link(g, other))
                links[block].push_back({g, other});
            }
          }
        });
    for (Index g = 0; g < size_; ++g) {
      if (std::abs(gaps[g]) > 1e-4 * std::sqrt(static_cast<double>(size_)) * deviations_[g]) {
        throw InputError(
            "the covariance is not symmetric: the row and the column of {} differ. Give both "
            "triangles.",
            covariance_.features()[g]);
      }
    }
    Components all(size_);
    for (const auto& [a, b] : context_.gather(links)) all.link(a, b);
    return all.list();
  }

  /// Each rank reads the rows that are its columns.
  SymmetricMatrix load(const Grid& grid, const Indices& genes) const {
    SymmetricMatrix matrix(grid, std::ssize(genes));
    const Indices wanted = pick(genes, matrix.rows());
    Vector inverses;
    for (const Index g : wanted) inverses.push_back(1 / deviations_[g]);
    for (Index c = 0; c < std::ssize(matrix.columns()) && !wanted.empty(); ++c) {
      const Index g = genes[matrix.columns()[c]];
      const Matrix row = covariance_.read({g, g + 1}, {wanted.front(), wanted.back() + 1});
      const double inverse = 1 / deviations_[g];
      for (Index r = 0; r < std::ssize(wanted); ++r) {
        matrix.local()(c, r) = row(0, wanted[r] - wanted.front()) * (inverse * inverses[r]);
      }
    }
    return matrix;
  }

  const Context& context_;
  const Source& covariance_;
  Index size_;
  Blocks blocks_;
  Vector deviations_;
};

/// Lowers the penalty until the extended BIC (Foygel and Drton, 2010) has passed its least.
Result choose_by_bic(const CovarianceProblem& problem, const Options& options) {
  const auto genes = static_cast<double>(problem.deviations().size());
  const double samples =
      options.sample_size ? static_cast<double>(*options.sample_size) : problem.judge_sample_size();
  if (!options.sample_size)
    log::notice("the covariance is as noisy as one from {:.0f} samples", samples);
  const auto solve = [&](double penalty, LassoSettings settings) {
    return problem.solve(Vector(problem.deviations().size(), std::sqrt(penalty)), settings);
  };
  double best = std::numeric_limits<double>::infinity();
  double chosen = 1;
  for (int step = 0, worse = 0; worse < 2; ++step) {
    const double penalty = 0.8 * std::pow(0.8, step);
    if (penalty < std::min(0.5, 1.5 / std::sqrt(samples))) break;
    const Assembled fit = solve(penalty, {options.refit, true, 1e-4});
    const double links = static_cast<double>(fit.result.entries.size()) - genes;
    const double criterion =
        samples * fit.deviance + links * (std::log(samples) + 2 * std::log(genes));
    // Above the noise, a rise is only a pause before the next tier of links.
    worse = criterion > best && penalty < 6 / std::sqrt(samples) ? worse + 1 : 0;
    if (criterion < best) std::tie(best, chosen) = std::pair(criterion, penalty);
  }
  log::notice("extended BIC chose a penalty of {:.3g} on correlations", chosen);
  Result result = solve(chosen, {options.refit, false, options.tolerance}).result;
  result.penalty = chosen;
  return result;
}

}  // namespace

Result from_covariance(const Context& context, const Source& covariance, const Options& options) {
  check_options(options);
  const CovarianceProblem problem(context, covariance);
  if (!options.penalty) return choose_by_bic(problem, options);
  Vector roots;
  for (const double deviation : problem.deviations())
    roots.push_back(std::sqrt(*options.penalty) / deviation);
  Result result = problem.solve(roots, {options.refit, false, options.tolerance}).result;
  result.penalty = *options.penalty;
  return result;
}

}  // namespace decant::precision
