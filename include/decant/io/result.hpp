#pragma once

#include "decant/io/matrix_file.hpp"

namespace decant::io {

class Hdf5Reader;

/// What an earlier step stored. Each rank reads on its own.
class Result {
 public:
  /// Whether `path` is a step's folder or its `result.h5`.
  static bool exists(const Path& path);
  /// Throws InputError if it is not, or if a later release wrote it.
  explicit Result(const Path& path);

  const Path& path() const;
  bool has(const std::string& name) const;
  Names strings(const std::string& name) const;
  Table table(const std::string& name) const;
  /// A table that is read only as far as it is used.
  MatrixFile matrix(const std::string& name) const;

  Index record_count(const std::string& name, const std::string& number_column) const;
  Names labels(const std::string& name, const std::string& column) const;
  /// One row per record; labelled columns hold positions among their labels.
  Matrix records(const std::string& name, const Names& columns, Range range) const;

 private:
  void require(const std::string& name) const;

  std::shared_ptr<const Hdf5Reader> file_;
};

}  // namespace decant::io
