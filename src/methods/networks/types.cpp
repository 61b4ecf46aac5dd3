#include <cmath>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/linalg/products.hpp"
#include "decant/numerics/dense.hpp"
#include "decant/numerics/statistics.hpp"
#include "methods/networks/cohort.hpp"

namespace decant::networks {
namespace {

constexpr Index most_types = 24;
constexpr Index samples_per_type = 10;
constexpr double rare_share = 0.01;

/// How many samples' worth of evidence on a type's variance there is.
double effective_samples(std::span<const double> fractions) {
  const double squares = dot(fractions, fractions);
  return squares > 0 ? std::pow(sum(fractions), 2) / squares : 0;
}

std::string why_set_aside(std::span<const double> fractions, bool as_given) {
  if (sum(fractions) == 0) return "absent";
  if (as_given) return "";
  if (mean(fractions) < rare_share) return "too rare";
  return effective_samples(fractions) < samples_per_type ? "in too few samples" : "";
}

/// The types that take part in a linear dependence among the rows; empty if there is none.
Names dependent_types(Matrix rows, const Names& types) {
  for (Index j = 0; j < rows.rows(); ++j)
    scale(rows.row(j), 1 / std::sqrt(dot(rows.row(j), rows.row(j))));
  const Spectrum spectrum = symmetric_spectrum(row_products(rows, rows));
  return pick(types, indices_where(rows.rows(), [&](Index j) {
                for (Index k = 0; k < rows.rows(); ++k) {
                  // Beyond this, single precision could not solve the pairs' equations.
                  if (spectrum.values[k] < 2e-5 && std::abs(spectrum.vectors(k, j)) > 0.05)
                    return true;
                }
                return false;
              }));
}

/// Returns what is left to explain in each sample, after rescaling the rows if that is apt.
Vector settle_totals(Matrix& by_sample, bool as_given) {
  Vector totals;
  for (Index i = 0; i < by_sample.rows(); ++i) totals.push_back(sum(by_sample.row(i)));
  const auto [lowest, highest] = std::ranges::minmax(totals);
  const bool off = lowest < 0.99 || highest > 1.01;
  const bool leaves_rest = off && highest <= 1.01 && mean(totals) < 0.98;
  if (off) {
    log::warning("the fractions total {:.3g} to {:.3g}, not 1; {}", lowest, highest,
                 as_given      ? "used as given"
                 : leaves_rest ? "the rest is taken for other cells"
                               : "rescaled to 1");
  }
  Vector rest(totals.size());
  for (Index i = 0; i < by_sample.rows() && !as_given; ++i) {
    const double total = leaves_rest ? std::max(1.0, totals[i]) : totals[i];
    scale(by_sample.row(i), 1 / total);
    rest[i] = leaves_rest ? 1 - totals[i] / total : 0;
  }

  return rest;
}

}  // namespace

void check_distinct(const Matrix& fractions, const Names& types) {
  const Names constant =
      pick(types, indices_where(std::ssize(types), [&](Index j) {
             return standard_deviation(fractions.row(j)) < 1e-4 * mean(fractions.row(j));
           }));
  if (!constant.empty() && types.size() > 1) {
    throw InputError(
        "the fractions of {} are constant, so the samples cannot tell what belongs to which type. "
        "Give fractions that vary, or merge types with --groups.",
        list_some(constant, most_types));
  }
  for (const Matrix& rows : {fractions, entrywise_product(fractions, fractions)}) {
    if (const Names tied = dependent_types(rows, types); !tied.empty()) {
      throw InputError(
          "the fractions of {} are collinear, so these types cannot be told apart. Merge them with "
          "--groups.",
          list_some(tied, most_types));
    }
  }
}

void choose_types(Cohort& cohort, const Table& fractions, bool as_given) {
  Matrix by_sample = fractions.values;
  Vector pooled = settle_totals(by_sample, as_given);
  const Matrix by_type = by_sample.transposed();
  Vector shares;
  for (Index j = 0; j < by_type.rows(); ++j) {
    shares.push_back(mean(by_type.row(j)));
    cohort.summaries.push_back(
        {fractions.columns[j], why_set_aside(by_type.row(j), as_given), shares[j]});
  }
  Index room = std::min(most_types, as_given ? most_types : by_type.columns() / samples_per_type);
  for (const Index j : descending_order(shares)) {
    std::string& reason = cohort.summaries[j].set_aside;
    if (reason.empty() && room-- <= 0) reason = "too many types for the samples";
  }

  Names aside;
  for (Index j = 0; j < by_type.rows(); ++j) {
    const TypeSummary& type = cohort.summaries[j];
    if (type.set_aside.empty()) {
      cohort.types.push_back(type.name);
      cohort.fractions.append_row(by_type.row(j));
    } else {
      aside.push_back(fmt::format("{} ({})", type.name, type.set_aside));
      std::ranges::transform(pooled, by_type.row(j), pooled.begin(), std::plus{});
    }
  }
  if (!aside.empty()) log::warning("set aside, without a network: {}", join(aside, ", "));
  if (cohort.types.empty()) {
    throw InputError(
        "no type can be estimated from {}. Networks need {} samples per type at the least.",
        count_of(by_type.columns(), "sample"), samples_per_type);
  }
  check_distinct(cohort.fractions, cohort.types);
  // The types set aside still add to the bulk, so they stay in the model as one, if it has room.
  Matrix with_pool = cohort.fractions;
  with_pool.append_row(pooled);
  const Names unnamed(with_pool.rows());
  if (mean(pooled) > 1e-3 && effective_samples(pooled) >= 3 &&
      dependent_types(with_pool, unnamed).empty() &&
      dependent_types(entrywise_product(with_pool, with_pool), unnamed).empty()) {
    cohort.fractions = std::move(with_pool);
  }
}

}  // namespace decant::networks
