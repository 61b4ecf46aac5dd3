#include "io/hdf5/handle.hpp"

#include <utility>

namespace decant::io {
namespace {

std::string deepest_error() {
  std::string message = "unknown HDF5 error";
  const auto keep = [](unsigned depth, const H5E_error2_t* error, void* target) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(target) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, &message);
  std::ranges::replace(message, '\n', ' ');
  return message;
}

std::vector<hsize_t> as_sizes(const Indices& values) { return {values.begin(), values.end()}; }

}  // namespace

Hdf5Error::Hdf5Error() : std::runtime_error(deepest_error()) {}

Handle::Handle(hid_t id) : id_(id) {
  if (id < 0) throw Hdf5Error();
}

Handle::~Handle() {
  if (id_ < 0) return;
  const auto lock = lock_hdf5();
  H5Idec_ref(id_);
}

Handle::Handle(Handle&& other) noexcept : id_(other.release()) {}

Handle& Handle::operator=(Handle&& other) noexcept {
  std::swap(id_, other.id_);
  return *this;
}

hid_t Handle::release() { return std::exchange(id_, H5I_INVALID_HID); }

void check(herr_t status) {
  if (status < 0) throw Hdf5Error();
}

std::unique_lock<std::recursive_mutex> lock_hdf5() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  // At exit the library would try again to flush a file whose disk is full, and crash.
  [[maybe_unused]] static const bool prepared =
      H5dont_atexit() + H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr) == 0;
  return lock;
}

Handle file_access() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_file_locking(access, false, true));
  return access;
}

Handle make_space(const Indices& shape, const Indices& largest) {
  if (shape.empty()) return Handle(H5Screate(H5S_SCALAR));
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), as_sizes(shape).data(),
                                 as_sizes(largest.empty() ? shape : largest).data()));
}

Handle select_part(hid_t dataset, const Indices& start, const Indices& shape) {
  Handle space(H5Dget_space(dataset));
  if (shape.empty()) return space;
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, as_sizes(start).data(), nullptr,
                            as_sizes(shape).data(), nullptr));
  return space;
}

}  // namespace decant::io
