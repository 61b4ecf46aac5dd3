#pragma once

#include "decant/io/matrix_file.hpp"

/// The small tables that every rank reads whole.
namespace decant::io {

/// Any table of numbers. Its row names do not repeat.
Table read_table(const Context& context, const Path& path);

/// Fractions from a table or a step's folder. They may be in per cent, have the types in rows, or
/// come from CIBERSORT.
class FractionsFile {
 public:
  /// Of a folder with both, `as_mixed` takes the shares of RNA, by which the bulk is mixed.
  FractionsFile(const Context& context, const Path& path, bool as_mixed = false);

  /// The names on both axes.
  Names names() const;
  /// Samples by types. Which axis holds the samples follows from `samples` or, if that is empty,
  /// from which way the values total one.
  Table by_sample(const Names& samples) const;

 private:
  Path path_;
  Table table_;
};

/// Cell types merged into groups.
struct Grouping {
  Names groups;
  Indices group_of;  ///< Per type.

  /// Each row of `values` summed by group.
  Table sum(const Table& values) const;
};

/// Reads a table of `type` and `group`. A type that it does not list is a group of its own.
Grouping read_grouping(const Path& path, const Names& types);

}  // namespace decant::io
