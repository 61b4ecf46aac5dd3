#include <cmath>
#include <map>

#include "decant/core/error.hpp"
#include "decant/core/random.hpp"
#include "decant/core/text.hpp"
#include "decant/methods/markers.hpp"
#include "decant/methods/score.hpp"
#include "methods/harp/training.hpp"

namespace decant::harp {
namespace {

constexpr Index least_per_fold = 3;

}  // namespace

HeldBulk::HeldBulk(const Context& context, const Source& bulk)
    : blocks{bulk.feature_count(), 256}, values(blocks.count()), measured(blocks.count()) {
  context.for_each(blocks.count(), [&](Index block) {
    values[block] = bulk.read_features(blocks[block]);
    if (any_missing(values[block].values())) measured[block] = blank_missing(values[block]);
  });
}

Index fold_count(const Problem& problem) { return std::ranges::max(problem.fold_of) + 1; }

Indices samples_of(const Problem& problem, Index fold, bool inside) {
  return indices_where(std::ssize(problem.fold_of),
                       [&](Index i) { return (problem.fold_of[i] == fold) == inside; });
}

std::pair<double, double> agreement(const Matrix& estimates, const Matrix& truth) {
  const Vector metrics = score::summarise(estimates, truth);
  return {metrics[score::r_by_type], metrics[score::rmsd]};
}

Matrix adjusted(Matrix fractions, const Vector& alpha) {
  multiply_rows(fractions, alpha);
  for (Index i = 0; i < fractions.rows(); ++i) scale(fractions.row(i), 1 / sum(fractions.row(i)));
  return fractions;
}

Indices make_folds(const Names& donors, Index folds, Index seed) {
  std::map<std::string, Indices> members;
  for (Index i = 0; i < std::ssize(donors); ++i) members[donors[i]].push_back(i);
  std::vector<std::tuple<Index, double, const Indices*>> order;
  order.reserve(members.size());
  for (const auto& [name, own] : members)
    order.emplace_back(-std::ssize(own), Random(seed, "folds", name).uniform(), &own);
  std::ranges::sort(order);
  Indices sizes(folds);
  Indices fold_of(donors.size());
  for (const auto& [size, key, own] : order) {
    const auto smallest = std::ranges::min_element(sizes);
    for (const Index i : *own) fold_of[i] = smallest - sizes.begin();
    *smallest -= size;
  }
  if (std::ranges::min(sizes) < least_per_fold) {
    throw InputError(
        "too few samples for {} folds of {} each: there are {} from {}. Lower --folds, or measure "
        "more.",
        folds, least_per_fold, donors.size(), count_of(std::ssize(members), "donor"));
  }
  return fold_of;
}

OptionTable Options::table() {
  return {{"method", &method, "An anchor on relative change, or the paper's fit.",
           one_of({"auto", "published"})},
          {"lambda", &lambda, "The anchor's strength; by default, cross-validation chooses.",
           between(0, 1e12)},
          {"alpha", &alpha,
           "Cell losses: as the anchor implies, none, or with auto the former if the anchor is "
           "otherwise right.",
           one_of({"auto", "anchor", "none"})},
          {"folds", &folds, "Of the cross-validation.", between(2, 100)}};
}

Result train(const Context& context, const Problem& problem, const Options& options) {
  check_options(options);
  const HeldBulk bulk(context, problem.bulk);
  const bool is_published = options.method == "published";
  Result result =
      (is_published ? train_published : train_relative)(context, problem, bulk, options);
  if (is_published)
    result.before =
        fractions::fit(context, {problem.bulk, problem.anchor, problem.assay}, {"nnls"}).fractions;
  if (!std::isinf(result.lambda)) {
    Vector start = is_published ? Vector(problem.anchor.rows(), 1.0)
                                : markers::level_weights(result.signature, problem.assay);
    result.importance =
        learn_importance(context, problem, bulk, result.signature,
                         adjusted(problem.fractions, result.alpha), std::move(start));
  }
  result.rebuilt_before =
      score::reconstruction(context, problem.bulk, problem.anchor, result.before);
  result.rebuilt_after =
      score::reconstruction(context, problem.bulk, result.signature, result.after);
  return result;
}

}  // namespace decant::harp
