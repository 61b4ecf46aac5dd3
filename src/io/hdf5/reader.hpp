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

  /// Of a one-dimensional dataset that is to be read whole.
  Index length(const std::string& name) const;

  /// A one-dimensional dataset, or part of it. Numbers read as strings come out in decimal, and
  /// the members of an enumeration by name.
  Names strings(const std::string& name) const;
  /// One field of a dataset of records; empty if it has no such field.
  Names field(const std::string& name, const std::string& member) const;
  Names fields(const std::string& name) const;
  /// For long runs of `double` or `int32_t`; threads read them side by side.
  template <class T>
  void read_run(const std::string& name, Index first, std::span<T> values) const;
  Vector numbers(const std::string& name, Range range) const;
  Indices integers(const std::string& name, Range range) const;
  Indices integers(const std::string& name) const;
  Matrix matrix(const std::string& name, Range rows, Range columns) const;

  /// Empty if the object has no such attribute.
  Names string_attribute(const std::string& name, const char* attribute) const;
  Indices integer_attribute(const std::string& name, const char* attribute) const;

 private:
  friend class Pieces;
  template <class Work>
  auto guarded(const std::string& name, const Work& work) const {
    const auto lock = lock_hdf5();
    try {
      return work();
    } catch (const Hdf5Error& error) {
      refuse(name, error);
    } catch (const std::length_error& error) {
      refuse(name, error);
    }
  }
  [[noreturn]] void refuse(const std::string& name, const std::exception& error) const;
  hid_t dataset(const std::string& name) const;
  void read(const std::string& name, hid_t type, const Indices& start, const Indices& shape,
            void* values) const;

  Path path_;
  Handle file_;
  mutable std::map<std::string, Handle> datasets_;
};

}  // namespace decant::io
