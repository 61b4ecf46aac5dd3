#pragma once

#include <string_view>

namespace decant {

std::string_view version();

}  // namespace decant
