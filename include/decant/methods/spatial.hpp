#pragma once

#include <optional>

#include "decant/core/sparse.hpp"
#include "decant/methods/evidence.hpp"

/// Lets neighbouring spots of a tissue section inform each other, except across its borders.
namespace decant::spatial {

struct Problem {
  const fractions::Result& evidence;
  Matrix places;  ///< Spots by two or three axes. A spot with a missing one has no neighbours.
  std::vector<std::int32_t> sections;  ///< Per spot.
  std::optional<double> strength;      ///< Learnt unless given.
  Index seed = 1;
};

struct Result {
  fractions::Result smoothed;
  double strength = 0;
};

/// Collective.
Result smooth(const Context& context, const Problem& problem);

}  // namespace decant::spatial
