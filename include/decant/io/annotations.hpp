#pragma once

#include "decant/io/atlas.hpp"
#include "decant/io/sheet.hpp"

namespace decant::io {

/// What is known of each cell or sorted sample: the atlas's own columns, and those of a sheet.
class Annotations {
 public:
  /// `file` is for messages. `names` is called only if there is a `sheet`, to join it.
  Annotations(Path file, Index count, const std::function<Names()>& names, const Path& sheet,
              const Atlas* atlas = nullptr);

  /// Labels such as NA count as none. Throws InputError if there is no such column.
  Labelling column(const std::string& heading) const;

  /// Takes the label from each item that fails a condition: `column=a|b`, `column!=a`, `column>1`,
  /// `column<=1` and so on. A piece without an operator continues the label before it after a
  /// comma.
  void filter(const Names& conditions, Labelling& labelling) const;

 private:
  Path file_;
  Index count_;
  const Atlas* atlas_;
  std::optional<Sheet> sheet_;
  Indices rows_;
};

}  // namespace decant::io
