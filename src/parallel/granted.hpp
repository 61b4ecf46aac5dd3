#pragma once

#include "decant/parallel/context.hpp"

namespace decant {

/// This rank's share of the cores and memory that the machine, Slurm or a container grants.
/// Collective.
Resources granted_resources(const Communicator& communicator);

}  // namespace decant
