#pragma once

#include "decant/engine/step.hpp"
#include "decant/io/bulk.hpp"
#include "decant/io/reference.hpp"

namespace decant::steps {

/// The job's bulk, on those of the reference's features that it has; `found` says which.
io::Bulk read_cohort(const Job& job, const io::BulkOptions& options,
                     const io::Reference& reference);

}  // namespace decant::steps
