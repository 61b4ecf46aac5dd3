#pragma once

#include "methods/networks/cohort.hpp"
#include "methods/networks/gene_batch.hpp"

namespace decant::networks {

/// Learns what the genes have in common that is not co-expression: each sample's scale, true
/// fractions and dispersion, hidden factors, and the measurement noise. Collective.
Samples calibrate(const Context& context, const Cohort& cohort);

}  // namespace decant::networks
