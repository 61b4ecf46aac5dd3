#include <cmath>

#include "decant/linalg/products.hpp"
#include "decant/numerics/dense.hpp"
#include "methods/harp/training.hpp"

namespace decant::harp {
namespace {

constexpr int most_steps = 40;

/// Gradient ascent on the log weights. With more weights than samples it would end up fitting
/// noise, so it stops where held-out samples stop gaining.
class Ascent {
 public:
  Ascent(const Context& context, const HeldBulk& bulk, const Matrix& signature,
         const Matrix& fractions)
      : context_(context),
        bulk_(bulk),
        signature_(signature),
        fractions_(fractions),
        types_(signature.columns()) {}

  /// Climbs on the `used` samples, and returns the score of the `held` ones before each step.
  Vector climb(Vector& weights, const Indices& used, const Indices& held, Index steps) {
    Vector scores;
    double pace = 1;
    double last = -2;
    for (Index step = 0; step < steps; ++step) {
      estimate(weights);
      scores.push_back(score_of(held));
      if (std::ssize(scores) - (std::ranges::max_element(scores) - scores.begin()) > 8 &&
          !held.empty())
        break;
      const double score = score_of(used);
      pace = score < last ? pace / 2 : pace;
      last = score;
      Vector slopes = gradient(used);
      std::ranges::transform(slopes, weights, slopes.begin(), std::multiplies{});
      const double steepest =
          std::max({std::ranges::max(slopes), -std::ranges::min(slopes), 1e-300});
      for (size_t g = 0; g < weights.size(); ++g)
        weights[g] *= std::exp(pace * slopes[g] / steepest);
    }
    return scores;
  }

 private:
  Matrix rows_of(Index block) const { return signature_.part(bulk_.blocks[block], {0, types_}); }

  double score_of(const Indices& samples) const {
    return samples.empty()
               ? 0
               : agreement(estimates_.pick_rows(samples), fractions_.pick_rows(samples)).first;
  }

  void estimate(const Vector& weights) {
    const Index rows = types_ + fractions_.rows();
    const Matrix sums(rows, types_,
                      context_.sum(bulk_.blocks.count(), rows * types_, [&](Index block, auto own) {
                        const Matrix plain = rows_of(block);
                        Matrix weighted = plain;
                        for (Index g = 0; g < plain.rows(); ++g)
                          scale(weighted.row(g), weights[bulk_.blocks[block].begin + g]);
                        Matrix both = column_products(plain, weighted);
                        both.append_rows(column_products(bulk_.values[block], weighted));
                        add_scaled(own, both.values(), 1);
                      }));
    inverse_ = invert_semidefinite(sums.part({0, types_}, {0, types_}));
    estimates_ = product(sums.part({types_, rows}, {0, types_}), inverse_);
  }

  /// A weight moves the estimates along its gene's profile, by its gene's residuals.
  Vector gradient(const Indices& used) const {
    Matrix pulls(fractions_.rows(), types_);  // of the summed correlations on the estimates
    for (Index j = 0; j < types_; ++j) {
      Vector found = pick(estimates_.column(j), used);
      Vector truth = pick(fractions_.column(j), used);
      for (Vector* values : {&found, &truth}) {
        for (const double centre = mean(*values); double& value : *values) value -= centre;
      }
      const double lengths = std::sqrt(dot(found, found) * dot(truth, truth));
      if (!(lengths > 0)) continue;
      add_scaled(truth, found, -dot(found, truth) / dot(found, found));
      for (size_t k = 0; k < used.size(); ++k) pulls(used[k], j) = truth[k] / lengths;
    }
    pulls = product(pulls, inverse_);
    const Matrix explained = column_products(estimates_, pulls);
    return context_.gather(context_.map(bulk_.blocks.count(), [&](Index block) {
      const Matrix profiles = rows_of(block);
      Matrix moves = product(bulk_.values[block], pulls);
      add_scaled(moves.values(), product(profiles, explained).values(), -1);
      Vector slopes;
      for (Index g = 0; g < profiles.rows(); ++g)
        slopes.push_back(dot(moves.row(g), profiles.row(g)));
      return slopes;
    }));
  }

  const Context& context_;
  const HeldBulk& bulk_;
  const Matrix& signature_;
  const Matrix& fractions_;
  Index types_;
  Matrix inverse_;
  Matrix estimates_;
};

}  // namespace

Vector learn_importance(const Context& context, const Problem& problem, const HeldBulk& bulk,
                        const Matrix& signature, const Matrix& fractions, Vector start) {
  // A gene that some sample lacks keeps its start, and takes no part.
  Vector weights = context.gather(context.map(bulk.blocks.count(), [&](Index block) {
    Vector own(start.begin() + bulk.blocks[block].begin, start.begin() + bulk.blocks[block].end);
    for (Index g = 0; g < bulk.measured[block].rows(); ++g)
      own[g] *= std::ranges::min(bulk.measured[block].row(g));
    return own;
  }));
  Ascent ascent(context, bulk, signature, fractions);
  Vector trial = weights;
  const Vector scores =
      ascent.climb(trial, samples_of(problem, 0, false), samples_of(problem, 0, true), most_steps);
  ascent.climb(weights, all_indices(fractions.rows()), {},
               std::ranges::max_element(scores) - scores.begin());
  for (size_t g = 0; g < start.size(); ++g) start[g] = weights[g] > 0 ? weights[g] : start[g];
  scale(start, 1 / mean(start));
  return start;
}

}  // namespace decant::harp
