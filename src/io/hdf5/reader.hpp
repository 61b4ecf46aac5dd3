#pragma once

#include <map>

#include "decant/core/file.hpp"
#include "decant/core/matrix.hpp"
#include "io/hdf5/handle.hpp"

namespace decant::io {

bool is_hdf5(const Path& path);

/// Reads an HDF5 file on one rank, from any thread. Whatever is absent, damaged or of the wrong
/// shape is an InputError that names the file and the object.
class Hdf5Reader {
 public:
  explicit Hdf5Reader(Path path);

  const Path& path() const { return path_; }
  bool has(const std::string& name) const;
  bool is_group(const std::string& name) const;
  Names children(const std::string& group) const;
  /// The dataset's shape, which must have this many `dimensions`.
  Indices shape(const std::string& name, size_t dimensions) const;

  /// A one-dimensional dataset, or part of it. Numbers read as strings come out in decimal.
  Names strings(const std::string& name) const;
  /// One field of a dataset of records; empty if it has no such field.
  Names field(const std::string& name, const std::string& member) const;
  Vector numbers(const std::string& name, Range range) const;
  Indices integers(const std::string& name, Range range) const;
  Indices integers(const std::string& name) const;
  Matrix matrix(const std::string& name, Range rows, Range columns) const;

  /// Empty if the object has no such attribute.
  Names string_attribute(const std::string& name, const char* attribute) const;
  Indices integer_attribute(const std::string& name, const char* attribute) const;

 private:
  template <class Work>
  auto guarded(const std::string& name, const Work& work) const;
  hid_t dataset(const std::string& name) const;
  void read(const std::string& name, hid_t type, const Indices& start, const Indices& shape,
            void* values) const;

  Path path_;
  Handle file_;
  mutable std::map<std::string, Handle> datasets_;
};

}  // namespace decant::io
