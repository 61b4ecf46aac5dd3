#pragma once

namespace decant {

/// RNA is known only up to a scale per sample, and its noise grows with its level. Methylation
/// betas are shares: they need no scale, and are least noisy near 0 and 1.
enum class Assay { rna, methylation };

}  // namespace decant
