#pragma once

#include "decant/engine/step.hpp"

namespace decant {

/// An option's help with its rule and default, as flags and docs show it.
std::string describe(const Option& option);

/// The inputs, options and tables of every step, in Markdown.
std::string manual(const Steps& steps);

}  // namespace decant
