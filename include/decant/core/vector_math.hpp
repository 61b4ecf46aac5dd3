#pragma once

#include <bit>
#include <cstdint>
#include <numbers>

/// The C library's `log` and `exp` keep a loop from using vector instructions; these do not. Both
/// are good to about eleven digits.
namespace decant {

/// For a positive, finite `x`.
inline double loop_log(double x) {
  constexpr auto root_half = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
  constexpr auto one = std::bit_cast<std::uint64_t>(1.0);
  const std::uint64_t shifted = std::bit_cast<std::uint64_t>(x) + (one - root_half);
  const double exponent =
      std::bit_cast<double>(shifted >> 52 | std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023);
  const auto mantissa = std::bit_cast<double>((shifted & 0xfffffffffffff) + root_half);
  const double s = (mantissa - 1) / (mantissa + 1);
  const double q = s * s;
  const double tail = 2. / 7 + q * (2. / 9 + q * (2. / 11 + q * (2. / 13)));
  return exponent * std::numbers::ln2 + s * (2 + q * (2. / 3 + q * (2. / 5 + q * tail)));
}

/// Beyond -700 and 700, `x` counts as those.
inline double loop_exp(double x) {
  constexpr double rounder = 0x1.8p52 + 1023;
  const double bounded = x > 700 ? 700 : x < -700 ? -700 : x;
  const double shifted = bounded * std::numbers::log2e + rounder;
  const double r = bounded - (shifted - rounder) * std::numbers::ln2;
  const double tail = 1. / 120 + r * (1. / 720 + r * (1. / 5040 + r * (1. / 40320 + r / 362880)));
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(shifted) << 52) *
         (1 + r * (1 + r * (0.5 + r * (1. / 6 + r * (1. / 24 + r * tail)))));
}

}  // namespace decant
