#pragma once

#include <functional>

#include "decant/core/source.hpp"
#include "decant/parallel/context.hpp"

namespace decant::io {

/// A matrix as a file holds it: its row names may repeat, and nothing is mapped or rescaled.
struct MatrixFile {
  SourcePtr values;
  Names aliases;              ///< A second name per row, such as a symbol beside an id; or empty.
  Names unread;               ///< A few names of rows, wanted or not, for messages.
  bool known_linear = false;  ///< Whether the format promises values that are not logarithms.
  bool known_logged = false;  ///< Whether the file itself says that they are.
};

/// Takes the rows of a matrix as they are parsed, so that none need be kept.
class RowSink {
 public:
  virtual ~RowSink() = default;
  /// Collective.
  virtual void start(Index columns) = 0;
  /// Each shard holds whole rows. Collective.
  virtual void append(const Shards<double>& rows) = 0;
};

struct Atlas;

struct ReadRequest {
  /// If set, a reader may leave out rows for whose name and alias it is false.
  std::function<bool(std::string_view)> wanted;
  /// What to tell a user whose file has a negative number; if empty, they are allowed.
  std::string negative_remedy;
  /// If set, a reader may send all rows here; `values` then has names only.
  RowSink* sink = nullptr;
  /// If set, a reader of a sparse format fills this instead, and returns no `values`.
  Atlas* atlas = nullptr;
  std::string layer;  ///< Of an AnnData file or a store; if empty, the one with counts.
};

/// Reads a file or folder in any of the formats in docs/input.md. Collective.
MatrixFile read_matrix(const Context& context, const Path& path, const ReadRequest& request = {});

}  // namespace decant::io
