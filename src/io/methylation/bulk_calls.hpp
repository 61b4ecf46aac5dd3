#pragma once

#include "decant/io/bulk.hpp"
#include "decant/io/calls.hpp"

namespace decant::io {

/// A cohort of per-sample calls, at the reference's markers or else at the request's sites.
/// Collective.
Bulk read_bulk_calls(const Context& context, const BulkRequest& request,
                     const std::vector<CallSample>& samples);

}  // namespace decant::io
