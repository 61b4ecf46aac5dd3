#include "methods/networks/sample_update.hpp"

#include <cmath>

#include "decant/core/random.hpp"
#include "decant/linalg/products.hpp"
#include "decant/numerics/dense.hpp"

namespace decant::networks {
namespace {

constexpr std::array fraction_errors{0.0, 0.03, 0.08, 0.2, 0.5, 1.2};

/// One sample's unknowns: its scaled fractions, then its hidden factors.
class SampleProblem {
 public:
  SampleProblem(const Cohort& cohort, const Samples& samples, const Vector& shares, Index i)
      : given_(cohort.fractions.column(i)), shares_(shares), current_(samples.fractions.column(i)) {
    for (Index k = cohort.covariates.rows(); k < samples.effects.rows(); ++k) {
      current_.push_back(samples.effects(k, i));
    }
  }

  /// The equations for the unknowns themselves, from `terms` for a change in them.
  Bilinear::Equations equations(const Vector& terms) const {
    Bilinear::Equations result = Bilinear::assemble(terms, types(), std::ssize(current_) - types());
    add_scaled(result.cross, times(result.gram, current_), 1);
    return result;
  }

  /// The posterior mean or, with `random`, a draw.
  Vector solve(const Bilinear::Equations& evidence, Freedom freedom,
               Random* random = nullptr) const {
    const Matrix moves = allowed_moves(freedom);
    Vector unknowns = given_;
    unknowns.resize(current_.size());
    Vector pull = times(evidence.gram, unknowns);
    std::ranges::transform(evidence.cross, pull, pull.begin(), std::minus{});
    Matrix precision = row_products(product(moves, evidence.gram), moves);
    for (Index k = 0; k < precision.rows(); ++k) precision(k, k) += 1;
    Vector cross = times(moves, pull);
    if (random != nullptr) {
      Vector noise(cross.size());
      for (double& z : noise) z = random->normal();
      add_scaled(cross, times(cholesky_factor(precision), noise), 1);
    }
    const Vector shift = times(moves.transposed(), solve_semidefinite(precision, cross));
    add_scaled(unknowns, shift, 1);
    return unknowns;
  }

 private:
  Index types() const { return std::ssize(given_); }

  /// A row for each way in which the unknowns may move, as long as one prior standard deviation.
  Matrix allowed_moves(Freedom freedom) const {
    const Index size = std::ssize(current_);
    Matrix moves(size + 1, size);
    for (Index j = 0; j < types(); ++j) {
      const double error = freedom.fraction_error * (given_[j] + shares_[j]) / 2;
      for (Index k = 0; k < types(); ++k) moves(j, k) = error * ((j == k ? 1 : 0) - given_[k]);
      moves(size, j) = freedom.scale ? given_[j] : 0;
    }
    for (Index k = types(); k < size; ++k) moves(k, k) = 2;
    return moves;
  }

  Vector given_;
  const Vector& shares_;
  Vector current_;
};

Vector mean_shares(const Matrix& fractions) {
  Vector shares;
  for (Index j = 0; j < fractions.rows(); ++j) shares.push_back(mean(fractions.row(j)));
  return shares;
}

/// The genes fix the fractions only up to a mixing of the types. Undoes whatever mixing has crept
/// in, by regression on the fractions that were given.
void anchor(Matrix& fractions, const Matrix& given) {
  const Matrix unmix = product(row_products(given, fractions),
                               invert_semidefinite(row_products(fractions, fractions)));
  fractions = product(unmix, fractions);
}

}  // namespace

Freedom choose_freedom(const Context& context, const Cohort& cohort, const Samples& samples,
                       const Halves& halves, Freedom last) {
  std::vector<Freedom> choices;
  for (const bool scale : {false, true}) {
    if (scale ? cohort.assay != Assay::rna : last.scale) continue;
    for (const double error : fraction_errors) choices.push_back({scale, error});
  }
  const Vector shares = mean_shares(cohort.fractions);
  const Indices drawn = draw_by_name(cohort.bulk->samples(), 256, cohort.seed, "freedom");
  const Blocks blocks{std::ssize(drawn), 16};
  const auto add_losses = [&](Index block, std::span<double> losses) {
    for (Index k = blocks[block].begin; k < blocks[block].end; ++k) {
      const SampleProblem problem(cohort, samples, shares, drawn[k]);
      const std::array evidence{problem.equations(halves[0].column(drawn[k])),
                                problem.equations(halves[1].column(drawn[k]))};
      for (size_t c = 0; c < choices.size(); ++c) {
        for (const size_t half : {0, 1}) {
          const Vector guess = problem.solve(evidence.at(half), choices[c]);
          const auto& [gram, cross] = evidence.at(1 - half);
          losses[c] += dot(guess, times(gram, guess)) - 2 * dot(guess, cross);
        }
      }
    }
  };
  const Vector losses = context.sum(blocks.count(), std::ssize(choices), add_losses);
  return choices[std::ranges::min_element(losses) - losses.begin()];
}

void update_samples(const Context& context, const Cohort& cohort, const Halves& halves,
                    Freedom freedom, Samples& samples) {
  const Index types = samples.types();
  const Index recorded = cohort.covariates.rows();
  const Index unknowns = types + samples.effects.rows() - recorded;
  const Vector shares = mean_shares(cohort.fractions);
  const Blocks blocks{samples.count(), 64};
  const auto draw_block = [&](Index block) {
    Matrix rows;
    for (Index i = blocks[block].begin; i < blocks[block].end; ++i) {
      Vector terms = halves[0].column(i);
      add_scaled(terms, halves[1].column(i), 1);
      const SampleProblem problem(cohort, samples, shares, i);
      Random random(cohort.seed, "posterior", cohort.bulk->samples()[i]);
      rows.append_row(problem.solve(problem.equations(terms), freedom, &random));
    }
    return rows;
  };
  const Matrix drawn = context.gather_rows(blocks.count(), unknowns, draw_block);

  for (Index i = 0; i < samples.count(); ++i) {
    const double size = sum(drawn.row(i).first(types));
    if (freedom.scale) samples.scales[i] *= std::clamp(size, 0.2, 5.0);
    for (Index j = 0; j < types; ++j) {
      samples.fractions(j, i) = size > 0.2 ? drawn(i, j) / size : cohort.fractions(j, i);
    }
    for (Index k = types; k < unknowns; ++k) samples.effects(recorded + k - types, i) = drawn(i, k);
  }
  if (freedom.fraction_error > 0) anchor(samples.fractions, cohort.fractions);
  for (double& fraction : samples.fractions.values()) fraction = std::max(0.0, fraction);
}

}  // namespace decant::networks
