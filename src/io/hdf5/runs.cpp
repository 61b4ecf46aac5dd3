// Long runs of numbers. HDF5 would inflate and convert them under its one lock, with zlib.
#include <isa-l/igzip_lib.h>

#include <array>
#include <cstring>

#include "decant/core/error.hpp"
#include "decant/core/vectorised.hpp"
#include "io/hdf5/reader.hpp"

namespace decant::io {
namespace {

template <class From, class To>
DECANT_VECTORISED void convert(const char* bytes, std::span<To> values) {
  for (size_t k = 0; k < values.size(); ++k) {
    From value{};
    std::memcpy(&value, bytes + k * sizeof(From), sizeof(From));
    if constexpr (std::is_integral_v<To> && sizeof(From) > sizeof(To)) {
      value = std::clamp<From>(value, -1, std::numeric_limits<To>::max());
    }
    values[k] = static_cast<To>(value);
  }
}

template <class To>
using Convert = void (*)(const char*, std::span<To>);

/// Null for a type that is left to the library.
template <class To>
Convert<To> converter_for(hid_t type) {
  if (H5Tequal(type, H5T_NATIVE_INT32) > 0) return convert<std::int32_t, To>;
  if (H5Tequal(type, H5T_NATIVE_INT64) > 0) return convert<std::int64_t, To>;
  if constexpr (std::is_floating_point_v<To>) {
    if (H5Tequal(type, H5T_NATIVE_FLOAT) > 0) return convert<float, To>;
    if (H5Tequal(type, H5T_NATIVE_DOUBLE) > 0) return convert<double, To>;
  }
  return nullptr;
}

struct Layout {
  Handle type;
  Index width = 0;  ///< Bytes per number.
  Index chunk = 0;  ///< Numbers per deflated chunk; 0 if the dataset is stored another way.
  bool shuffled = false;
};

Layout layout_of(hid_t dataset) {
  Layout layout{Handle(H5Dget_type(dataset))};
  layout.width = static_cast<Index>(H5Tget_size(layout.type));
  const Handle creation(H5Dget_create_plist(dataset));
  std::vector<H5Z_filter_t> filters;
  for (int k = 0; k < H5Pget_nfilters(creation); ++k)
    filters.push_back(H5Pget_filter2(creation, k, nullptr, nullptr, nullptr, 0, nullptr, nullptr));
  layout.shuffled = filters == std::vector<H5Z_filter_t>{H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE};
  hsize_t chunk = 0;
  if (layout.shuffled || filters == std::vector<H5Z_filter_t>{H5Z_FILTER_DEFLATE})
    check(H5Pget_chunk(creation, 1, &chunk));
  // Larger chunks serve many runs each, so they belong in the library's cache.
  layout.chunk = chunk <= 1 << 18 ? static_cast<Index>(chunk) : 0;
  return layout;
}

/// The chunk as it is stored; empty if it was never written, or skipped a filter.
std::vector<char> stored_chunk(hid_t dataset, hsize_t start, Index plain_bytes) {
  hsize_t size = 0;
  if (H5Dget_chunk_storage_size(dataset, &start, &size) < 0 || size == 0 ||
      size > 2 * static_cast<hsize_t>(plain_bytes) + 1024)
    return {};
  std::vector<char> bytes(size);
  std::uint32_t skipped = 0;
  check(H5Dread_chunk(dataset, H5P_DEFAULT, &start, &skipped, bytes.data()));
  if (skipped != 0) bytes.clear();
  return bytes;
}

bool inflate(std::span<char> stored, std::span<char> plain) {
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_ZLIB;
  state->next_in = reinterpret_cast<uint8_t*>(stored.data());
  state->avail_in = stored.size();
  state->next_out = reinterpret_cast<uint8_t*>(plain.data());
  state->avail_out = plain.size();
  return isal_inflate_stateless(state.get()) == ISAL_DECOMP_OK && state->avail_out == 0;
}

template <size_t Width>
DECANT_VECTORISED void unshuffle(std::span<const char> planes, char* __restrict numbers) {
  const size_t count = planes.size() / Width;
  const char* bytes = planes.data();
  for (size_t k = 0; k < count; ++k) {
    for (size_t byte = 0; byte < Width; ++byte) numbers[k * Width + byte] = bytes[byte * count + k];
  }
}

}  // namespace

template <class T>
void Hdf5Reader::read_run(const std::string& name, Index first, std::span<T> values) const {
  const auto [layout, converter] = guarded(name, [&] {
    Layout found = layout_of(dataset(name));
    const Convert<T> suited = converter_for<T>(found.type);
    return std::pair(std::move(found), suited);
  });
  if (converter == nullptr) {
    const hid_t type = std::is_integral_v<T> ? H5T_NATIVE_INT32 : H5T_NATIVE_DOUBLE;
    return read(name, type, {first}, {std::ssize(values)}, values.data());
  }
  const Index piece = layout.chunk > 0 ? layout.chunk : 1 << 16;
  thread_local std::vector<char> bytes;
  thread_local std::vector<char> planes;
  bytes.resize(std::max<size_t>(bytes.size(), piece * layout.width));
  planes.resize(bytes.size());
  for (Index done = 0, count = 0; done < std::ssize(values); done += count) {
    const Index skipped = (first + done) % piece;
    count = std::min(piece - skipped, std::ssize(values) - done);
    std::vector<char> stored;
    if (layout.chunk > 0) {
      stored = guarded(name, [&, width = layout.width] {
        return stored_chunk(dataset(name), first + done - skipped, piece * width);
      });
    }
    char* wanted = bytes.data() + skipped * layout.width;
    const std::span plain = std::span(layout.shuffled ? planes : bytes).first(piece * layout.width);
    if (stored.empty() || !inflate(stored, plain)) {
      read(name, layout.type, {first + done}, {count}, wanted);  // which reports any damage
    } else if (layout.shuffled) {
      (layout.width == 4 ? unshuffle<4> : unshuffle<8>)(plain, bytes.data());
    }
    converter(wanted, values.subspan(done, count));
  }
}

template void Hdf5Reader::read_run(const std::string&, Index, std::span<double>) const;
template void Hdf5Reader::read_run(const std::string&, Index, std::span<std::int32_t>) const;

}  // namespace decant::io
