#include "methods/simulate/designs.hpp"

#include <cmath>
#include <numbers>

#include "decant/core/random.hpp"

namespace decant::simulate {
namespace {

constexpr double turn = 2 * std::numbers::pi;

/// Subjects with 5 to 12 visits in about a year. The first type follows the seasons, and in the
/// second group the second type rises.
Layout longitudinal(const Options& options, Index seed) {
  Layout layout{{"subject", "group", "month"}};
  for (Index subject = 1; layout.facts.rows() < options.samples; ++subject) {
    Random random(seed, "subjects", subject);
    const auto group = static_cast<double>(subject % 2);
    Vector own(options.types);
    for (double& offset : own) offset = 0.3 * random.normal();
    Vector months(std::min(5 + random.below(8), options.samples - layout.facts.rows()));
    for (double& month : months) month = std::round(120 * random.uniform()) / 10;
    std::ranges::sort(months);
    for (double before = 0; const double month : months) {
      for (double& offset : own)
        offset += options.drift * std::sqrt(month - before) * random.normal();
      before = month;
      layout.facts.append_row(Vector{static_cast<double>(subject), group, month});
      layout.shifts.append_row(own);
      const auto shifts = layout.shifts.row(layout.shifts.rows() - 1);
      shifts[0] += 0.3 * std::sin(turn * month / 12);
      if (options.types > 1) shifts[1] += group * month / 24;
    }
  }
  return layout;
}

/// A square grid in four regions with sharp borders, under gentle waves.
Layout spatial(const Options& options, Index seed) {
  Layout layout{{"x", "y", "region"}};
  const auto side = static_cast<Index>(std::ceil(std::sqrt(options.samples)));
  Random random(seed, "tissue");
  Matrix centres(4, 2);
  Matrix levels(4, options.types);
  Matrix waves(options.types, 3);
  for (double& value : centres.values()) value = random.uniform();
  for (double& value : levels.values()) value = 0.7 * random.normal();
  for (double& value : waves.values()) value = turn * (2 * random.uniform() - 1);
  for (Index i = 0; i < options.samples; ++i) {
    const Index row = i / side;
    const double x = static_cast<double>(i % side) / static_cast<double>(side);
    const double y = static_cast<double>(row) / static_cast<double>(side);
    const Index region = std::ranges::min(all_indices(4), {}, [&](Index k) {
      return std::hypot(x - centres(k, 0), y - centres(k, 1));
    });
    layout.facts.append_row(Vector{static_cast<double>(i % side), static_cast<double>(row),
                                   static_cast<double>(region)});
    layout.shifts.append_row(levels.row(region));
    for (Index j = 0; j < options.types; ++j)
      layout.shifts(i, j) += 0.4 * std::sin(waves(j, 0) * x + waves(j, 1) * y + waves(j, 2));
  }
  return layout;
}

}  // namespace

Layout lay_out(const Options& options, Index seed) {
  return options.design == "longitudinal" ? longitudinal(options, seed)
         : options.design == "spatial"    ? spatial(options, seed)
                                          : Layout();
}

}  // namespace decant::simulate
