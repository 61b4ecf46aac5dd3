#pragma once

#include "decant/engine/step.hpp"

namespace decant {

/// Every step, in the order in which help lists them.
const Steps& all_steps();

}  // namespace decant
