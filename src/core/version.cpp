#include "decant/core/version.hpp"

namespace decant {

std::string_view version() { return DECANT_VERSION; }

}  // namespace decant
