#include "decant/io/sample_sheet.hpp"

#include <cmath>
#include <map>
#include <set>

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/io/matching.hpp"
#include "io/text/cells.hpp"
#include "io/text/head.hpp"

namespace decant::io {
namespace {

struct Levels {
  Names names;
  Indices codes;
};

/// Letter case does not make a level of its own.
Levels levels_of(const Names& cells, const Indices& rows) {
  std::map<std::string, std::string> spellings;
  for (const Index row : rows) {
    if (row >= 0 && !is_missing_cell(cells[row]))
      spellings.emplace(lower_case(cells[row]), cells[row]);
  }
  Levels levels;
  std::map<std::string, Index> codes;
  for (const auto& [key, name] : spellings) {
    codes[key] = std::ssize(levels.names);
    levels.names.push_back(name);
  }
  for (const Index row : rows) {
    levels.codes.push_back(row >= 0 && !is_missing_cell(cells[row]) ? codes[lower_case(cells[row])]
                                                                    : -1);
  }
  return levels;
}

/// Batches and plates are often numbered, but the numbers are only names.
bool numbers_are_labels(const std::string& heading, const Vector& values) {
  const std::string plain = plain_heading(heading);
  const bool named = std::ranges::any_of(
      std::initializer_list<const char*>{"batch", "plate", "site", "chip", "slide", "lane",
                                         "center", "centre", "cohort", "study", "group"},
      [&](const char* word) { return plain.find(word) != std::string::npos; });
  std::set<double> distinct;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    if (value != std::trunc(value)) return false;
    distinct.insert(value);
  }
  // A level each costs little where there are many samples to a level, and is right either way.
  return distinct.size() > 2 &&
         (named ? 5 * distinct.size() <= values.size()
                : distinct.size() <= 8 && 25 * distinct.size() <= values.size());
}

}  // namespace

Index find_sample_column(const Sheet& sheet, const Names& samples) {
  Index best = 0;
  Index most = 0;
  for (Index column = 0; column < sheet.width(); ++column) {
    const Index found = count_matched(match_names(samples, sheet.column(column)));
    if (found > most) std::tie(best, most) = std::pair(column, found);
  }
  const Names& names = sheet.column(best);
  const Indices firsts = match_names(names, names);
  for (Index row = 0; row < sheet.rows() && most > 0; ++row) {
    if (firsts[row] == row || names[row].empty()) continue;
    throw InputError("{}, line {}: sample {} is already on line {}. List each sample once.",
                     sheet.path().string(), sheet.line(row), excerpt(names[row]),
                     sheet.line(firsts[row]));
  }
  return best;
}

Matrix encode_covariates(const Sheet& sheet, const Names& columns, const Indices& rows) {
  Matrix encoded(0, std::ssize(rows));
  for (const std::string& heading : columns) {
    const Index column = sheet.require(heading);
    const Names& cells = sheet.column(column);
    const auto numeric = std::ranges::count_if(cells, [](const std::string& cell) {
      return !is_missing_cell(cell) && is_number_somewhere(cell);
    });
    // A stray word among numbers is a mistake, not a reason to make each number a level.
    const auto numbers =
        10 * numeric > 8 * sheet.rows() ? sheet.numbers(column) : sheet.try_numbers(column);
    if (numbers && !numbers_are_labels(heading, *numbers)) {
      Vector values;
      for (const Index row : rows) values.push_back(row >= 0 ? (*numbers)[row] : missing);
      encoded.append_row(values);
      log::notice("covariate {}: a number", heading);
      continue;
    }
    const Levels levels = levels_of(cells, rows);
    if (4 * levels.names.size() > rows.size()) {
      throw InputError(
          "{}: column {} has {} levels, too many for {}. Leave it out, or merge levels.",
          sheet.path().string(), excerpt(heading), levels.names.size(),
          count_of(std::ssize(rows), "sample"));
    }
    log::notice("covariate {}: {}", heading, count_of(std::ssize(levels.names), "level"));
    for (Index level = 1; level < std::max<Index>(2, std::ssize(levels.names)); ++level) {
      Vector values;
      for (const Index code : levels.codes)
        values.push_back(code < 0 ? missing : code == level ? 1.0 : 0.0);
      encoded.append_row(values);
    }
  }
  return encoded;
}

TwoGroups encode_two_groups(const Sheet& sheet, const std::string& column, const Indices& rows) {
  Levels levels = levels_of(sheet.column(sheet.require(column)), rows);
  if (levels.names.size() != 2) {
    throw InputError("{}: column {} has {} ({}); a comparison takes two. Write NA for the others.",
                     sheet.path().string(), excerpt(column),
                     count_of(std::ssize(levels.names), "level"), list_some(levels.names));
  }
  return {std::move(levels.names), std::move(levels.codes)};
}

}  // namespace decant::io
