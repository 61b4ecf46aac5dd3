#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace decant {

/// XXH3, 64 bits: for keys.
std::uint64_t hash64(std::string_view bytes, std::uint64_t seed = 0);

/// XXH3, 128 bits, as 32 hexadecimal digits: for identities.
std::string digest(std::string_view bytes);

}  // namespace decant
