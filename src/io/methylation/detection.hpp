#pragma once

#include "io/text/text_matrix.hpp"

namespace decant::io {

/// Reads a table. If each sample has a column of detection p-values too, as arrays' exports do,
/// those are used up: a beta that was not detected becomes missing. Collective.
MatrixFile read_detected(const Context& context, Layout layout, ReadRequest request);

}  // namespace decant::io
