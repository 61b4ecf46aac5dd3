#pragma once

#include "io/hdf5/reader.hpp"

namespace decant::io {

/// A one-dimensional dataset, piece by piece, in the file's own type. HDF5 would unpack chunks
/// under its one lock, and knows neither Zstd nor Blosc; so this fetches them raw and unpacks them
/// itself.
class Pieces {
 public:
  /// Where there are no chunks to unpack, a piece has `plain_size` entries.
  Pieces(const Hdf5Reader& file, std::string name, Index plain_size);

  const Blocks& blocks() const { return blocks_; }
  hid_t type() const { return type_; }
  Index width() const { return width_; }

  /// The bytes of `entries`, which lie within one piece. Valid until the next call.
  const char* load(Range entries);

 private:
  bool unpack(Index piece);

  const Hdf5Reader& file_;
  std::string name_;
  Handle type_;
  Index width_ = 0;
  Blocks blocks_;
  std::vector<H5Z_filter_t> filters_;  ///< Empty if the library does the reading.
  std::vector<char> bytes_;
  std::vector<char> spare_;
  Range held_;
};

}  // namespace decant::io
