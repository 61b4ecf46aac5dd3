#pragma once

#include "decant/core/index.hpp"

/// The most that decant reads. docs/input.md states the same figures.
namespace decant::io::limits {

inline constexpr Index line_bytes = Index{1} << 26;
inline constexpr Index name_bytes = 4096;
inline constexpr Index rows = 10'000'000;
inline constexpr Index columns = 5'000'000;
inline constexpr Index cells = 2'000'000'000'000;
inline constexpr Index atlas_cells = 100'000'000;
inline constexpr Index text_bytes = Index{32} << 40;
/// Sample sheets, gene maps and the like are held whole.
inline constexpr Index sheet_bytes = Index{2} << 30;

}  // namespace decant::io::limits
