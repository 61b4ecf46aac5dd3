#include "io/text/digits.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "decant/core/vectorised.hpp"

namespace decant::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t each_byte = 0x0101010101010101;

constexpr auto powers_of_ten = [] {
  std::array<std::int64_t, 17> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

struct Digits {
  std::int64_t value;
  int count;
};

/// Up to eight digits at once, with no branch on their number: a wrong guess of a cell's length
/// costs more than the arithmetic.
inline Digits read_eight(const char* place) {
  std::uint64_t word = 0;
  std::memcpy(&word, place, sizeof word);
  word ^= '0' * each_byte;
  const std::uint64_t others = ((word + 0x76 * each_byte) | word) & (0x80 * each_byte);
  const int count = std::countr_zero(others) >> 3;
  word = word << (32 - 4 * count) << (32 - 4 * count);
  word = (word * (10 * 256 + 1) >> 8) & 0x00FF00FF00FF00FF;
  word = (word * (100 * 65536 + 1) >> 16) & 0x0000FFFF0000FFFF;
  return {static_cast<std::int64_t>(word * ((std::uint64_t{10000} << 32) + 1) >> 32), count};
}

inline Digits read_sixteen(const char* place) {
  const Digits first = read_eight(place);
  if (first.count < 8) [[likely]] {
    return first;
  }
  const Digits second = read_eight(place + 8);
  return {first.value * powers_of_ten[second.count] + second.value, 8 + second.count};
}

}  // namespace

DECANT_VECTORISED
Index parse_plain_cells(const char*& place, const char* end, char delimiter, char decimal,
                        std::span<double> values) {
  const char* cell = place;
  Index done = 0;
  for (; done < std::ssize(values) && cell < end; ++done) {
    const Digits whole = read_sixteen(cell);
    const char* next = cell + whole.count;
    auto value = static_cast<double>(whole.value);
    if (*next == decimal) {
      // Up to fifteen digits and their power of ten are exact, so one division rounds correctly.
      const Digits part = read_sixteen(next + 1);
      if (whole.count + part.count > 15) break;
      next += part.count + 1;
      value = static_cast<double>(whole.value * powers_of_ten[part.count] + part.value) /
              static_cast<double>(powers_of_ten[part.count]);
    }
    if (whole.count == 0 || (*next != delimiter && next != end)) break;
    values[done] = value;
    cell = next + 1;
  }
  place = cell;
  return done;
}

DECANT_VECTORISED
Index count_plain_cells(std::string_view text, char delimiter, char decimal) {
  // Byte-wide counters fill whole vector registers, but hold no more than 255.
  constexpr size_t stretch = 192;
  Index delimiters = 0;
  std::uint8_t strange = 0;
  const auto scan = [&](const char* bytes, size_t count) {
    std::uint8_t found = 0;
    for (size_t i = 0; i < count; ++i) {
      const auto is_delimiter = static_cast<std::uint8_t>(bytes[i] == delimiter);
      found += is_delimiter;
      strange |= static_cast<std::uint8_t>(static_cast<std::uint8_t>(bytes[i] - '0') > 9) &
                 static_cast<std::uint8_t>(bytes[i] != decimal) & (is_delimiter ^ 1U);
    }
    delimiters += found;
  };
  for (; text.size() >= stretch; text.remove_prefix(stretch)) scan(text.data(), stretch);
  scan(text.data(), text.size());
  return strange != 0 ? -1 : delimiters + 1;
}

}  // namespace decant::io
