#pragma once

#include <optional>

#include "decant/io/matrix_file.hpp"
#include "io/text/head.hpp"

namespace decant::io {

class Hdf5Reader;

/// What is known of a path before its format is: a folder's files, an open HDF5 file, or the head
/// of a text file. The other two are empty.
struct Probe {
  const Context& context;
  const ReadRequest& request;
  Path path;
  std::vector<Path> files;  ///< At any depth, sorted.
  std::shared_ptr<const Hdf5Reader> hdf5;
  std::vector<Line> lines;
};

/// Reads the path, or returns nothing if it is in another format. Collective.
using Format = std::optional<MatrixFile> (*)(const Probe&);

/// Enters a format into the table. A file in this folder does so with one such object. Formats
/// with a lower `turn` are asked first.
struct Registered {
  enum Turn { own, specific, loose, general };
  Registered(Turn turn, std::string_view name, Format format) noexcept;
};

/// Throws InputError if a header promises a matrix past the limits.
void check_size(const Path& path, Index rows, Index columns);

/// Throws InputError if a matrix's shape is not that of its names.
void check_shape(const Probe& probe, const Indices& shape, const Indices& names);

/// The counts on a line of sizes; empty if it holds anything else.
Indices parse_sizes(std::string line);

/// For a value that is not finite, or is negative and has this `remedy`.
[[noreturn]] void refuse_value(const Path& path, double value, std::string_view feature,
                               std::string_view sample, const std::string& remedy);

/// Throws InputError if the request forbids this value.
void check_value(const Probe& probe, double value, std::string_view feature,
                 std::string_view sample);

/// A file's name without the folders and endings that pipelines add: "bam/101-A.bam" is "101-A".
std::string sample_name_of(std::string_view file);

}  // namespace decant::io
