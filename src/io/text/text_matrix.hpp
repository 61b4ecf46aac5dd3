#pragma once

#include "decant/io/matrix_file.hpp"
#include "io/text/layout.hpp"

namespace decant::io {

struct TextMatrix {
  MatrixFile matrix;
  Index rows = 0;     ///< Wanted or not.
  Index skipped = 0;  ///< Lines with the layout's `skip_prefix`.
};

/// Parses the rows of a text table, chunk by chunk on all ranks and threads. Collective.
TextMatrix read_text_matrix(const Context& context, const Layout& layout, ReadRequest request);

}  // namespace decant::io
