#pragma once

#include "methods/fractions/batch.hpp"

namespace decant::fractions {

/// One row per sample of a fitted batch, in a form that ranks can pass around.
Matrix summarise(const Batch& batch, const Design& design, Total total);
Index summary_width(Index types);
Result result_from(const Matrix& summaries, Index types);

}  // namespace decant::fractions
