#include "io/text/digits.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "decant/core/vectorised.hpp"

namespace decant::io {
namespace {

constexpr std::uint64_t each_byte = 0x0101010101010101;

constexpr auto powers_of_ten = [] {
  std::array<std::int64_t, 17> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

/// Eight bytes, with each digit turned into its value.
inline std::uint64_t load_digits(const char* place) {
  std::uint64_t word = 0;
  std::memcpy(&word, place, sizeof word);
  return word ^ ('0' * each_byte);
}

/// The top bit of every byte that was no digit.
inline std::uint64_t non_digits(std::uint64_t word) {
  return ((word + 0x76 * each_byte) | word) & (0x80 * each_byte);
}

/// Moves the first `count` bytes, 1 to 8, to the end, behind zeros.
inline std::uint64_t right_aligned(std::uint64_t word, Index count) {
  return word << (64 - 8 * count);
}

/// Eight digits at once: a wrong guess at a cell's length would cost more than this arithmetic.
inline std::int64_t value_of(std::uint64_t word) {
  word = (word * (10 * 256 + 1) >> 8) & 0x00FF00FF00FF00FF;
  word = (word * (100 * 65536 + 1) >> 16) & 0x0000FFFF0000FFFF;
  return static_cast<std::int64_t>(word * ((std::uint64_t{10000} << 32) + 1) >> 32);
}

inline bool read_unsigned(const char* cell, const char* end, char decimal, double& value) {
  const std::uint64_t first = load_digits(cell);
  if (const Index length = end - cell; length >= 1 && length <= 8) {
    if (const std::uint64_t word = right_aligned(first, length); non_digits(word) == 0) [[likely]] {
      value = static_cast<double>(value_of(word));
      return true;
    }
  }
  const Index whole = std::countr_zero(non_digits(first)) >> 3;
  if (whole == 0) return false;
  std::int64_t digits = value_of(right_aligned(first, whole));
  const Index places = end - cell - whole - 1;

  // Fifteen digits and their power of ten are exact, so one division rounds correctly.
  if (cell[whole] != decimal || places < 1 || whole + places > 15) return false;
  const Index leading = places > 8 ? places - 8 : places;
  std::uint64_t word = right_aligned(load_digits(cell + whole + 1), leading);
  std::uint64_t wrong = non_digits(word);
  digits = digits * powers_of_ten[leading] + value_of(word);
  if (places > 8) {
    word = load_digits(end - 8);
    wrong |= non_digits(word);
    digits = digits * powers_of_ten[8] + value_of(word);
  }
  value = static_cast<double>(digits) / static_cast<double>(powers_of_ten[places]);
  return wrong == 0;
}

inline bool read_signed(const char* cell, const char* end, char decimal, double& value) {
  const auto negative = static_cast<std::uint64_t>(*cell == '-');
  const bool plain = read_unsigned(cell + negative, end, decimal, value);
  value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) | negative << 63);
  return plain;
}

// The delimiters are found first, 64 bytes at a time, so that no cell has to wait for the last.
template <auto read>
[[gnu::always_inline]] inline Index parse_cells(const char*& place, const char* end,
                                                PlainSyntax syntax, std::span<double> values) {
  const char* cell = place;
  double* value = values.data();
  for (const char* window = place; window <= end; window += 64) {
    std::array<std::uint8_t, 64> flags;  // NOLINT(cppcoreguidelines-pro-type-member-init): set next
    for (size_t k = 0; k < flags.size(); ++k) flags[k] = window[k] == syntax.delimiter ? 1 : 0;
    std::uint64_t ends = as_bits(flags);
    if (end - window < 64) {
      const std::uint64_t last = std::uint64_t{1} << (end - window);
      ends = (ends & (last - 1)) | last;
    }
    for (; ends != 0; ends &= ends - 1) {
      const char* cell_end = window + std::countr_zero(ends);
      if (value == values.data() + values.size() || !read(cell, cell_end, syntax.decimal, *value))
        break;
      ++value;
      cell = cell_end + 1;
    }
    if (ends != 0) break;
  }
  place = cell;
  return value - values.data();
}

}  // namespace

DECANT_VECTORISED
Index parse_plain_cells(const char*& place, const char* end, PlainSyntax syntax,
                        std::span<double> values) {
  return syntax.signs ? parse_cells<read_signed>(place, end, syntax, values)
                      : parse_cells<read_unsigned>(place, end, syntax, values);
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
