#include "io/text/dates.hpp"

#include <array>
#include <chrono>
#include <ctime>
#include <functional>

#include "decant/core/error.hpp"
#include "decant/core/text.hpp"
#include "decant/io/sheet.hpp"

namespace decant::io {
namespace {

std::optional<double> parse_date(const std::string& cell, const char* spelling) {
  std::tm time{};
  const char* rest = ::strptime(cell.c_str(), spelling, &time);
  if (rest == nullptr || time.tm_year < -100) return {};  // "%Y" also reads two digits
  const auto day = std::chrono::year(time.tm_year + 1900) / (time.tm_mon + 1) / time.tm_mday;
  if (!day.ok()) return {};
  const auto ends_with_time = [&](const char* clock) {
    const char* end = ::strptime(rest + 1, clock, &time);
    return end != nullptr && (*end == '\0' || *end == '.' || *end == 'Z');
  };
  constexpr std::array clocks{"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"};
  if (*rest == '\0') {
    time.tm_hour = time.tm_min = time.tm_sec = 0;
  } else if ((*rest != ' ' && *rest != 'T') || std::ranges::none_of(clocks, ends_with_time)) {
    return {};
  }
  return static_cast<double>(std::chrono::sys_days(day).time_since_epoch().count()) +
         (time.tm_hour * 3600 + time.tm_min * 60 + time.tm_sec) / 86400.0;
}

std::optional<Vector> parse_all(const Names& cells, const char* spelling) {
  Vector days;
  for (const std::string& cell : cells) {
    const auto day = is_missing_cell(cell) ? missing : parse_date(cell, spelling);
    if (!day) return {};
    days.push_back(*day);
  }
  return days;
}

}  // namespace

std::optional<Vector> parse_dates(const Names& cells, std::string_view place) {
  constexpr std::array spellings{"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y",
                                 "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y",
                                 "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d%b%Y",
                                 "%b %d %Y", "%b %d, %Y"};
  const auto example = std::ranges::find_if_not(cells, is_missing_cell);
  if (example == cells.end()) return {};
  std::optional<Vector> found;
  for (const char* spelling : spellings) {
    auto days = parse_all(cells, spelling);
    if (!days) continue;
    const auto differ = [](double a, double b) { return a < b || a > b; };
    if (found && !std::ranges::equal(*days, *found, std::not_fn(differ))) {
      throw InputError(
          "{}: in dates such as {}, day and month could be either way round. Write them as "
          "year-month-day.",
          place, excerpt(*example));
    }
    found = std::move(days);
  }
  return found;
}

}  // namespace decant::io
