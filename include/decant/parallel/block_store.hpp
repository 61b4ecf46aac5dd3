#pragma once

#include <memory>
#include <span>

#include "decant/parallel/context.hpp"

namespace decant {

/// Blocks of bytes that one rank makes and every rank reads.
///
/// A lone rank keeps them in memory, while all stores together take under a third of its budget.
/// Beyond that, and between ranks, they go to one scratch file per rank, which the system caches as
/// far as it can.
class BlockStore {
 public:
  /// Collective.
  explicit BlockStore(const Context& context);
  ~BlockStore();
  BlockStore(const BlockStore&) = delete;
  BlockStore& operator=(const BlockStore&) = delete;

  /// Any thread may put any block, once, before `publish`.
  template <class T>
  void put(Index block, std::vector<T> values) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    put_bytes(block, bytes_of(std::span(*owner)), owner);
  }

  /// Makes the blocks numbered below `blocks` readable. Collective.
  void publish(Index blocks);

  /// Elements `range` of a block: in place if it is in memory, else read into `buffer`.
  template <class T>
  std::span<const T> view(Index block, Range range, std::vector<T>& buffer) const {
    const auto count = static_cast<size_t>(range.size());
    if (const char* held = find_held(block)) {
      return {reinterpret_cast<const T*>(held) + range.begin, count};
    }
    if (buffer.size() < count) buffer.resize(count);
    const std::span<T> read = std::span(buffer).first(count);
    read_bytes(block, range.begin * Index{sizeof(T)}, writable_bytes_of(read));
    return read;
  }

 private:
  void put_bytes(Index block, std::span<const char> bytes, std::shared_ptr<const void> owner);
  const char* find_held(Index block) const;
  void read_bytes(Index block, Index offset, std::span<char> bytes) const;

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace decant
