#pragma once

#include "decant/core/source.hpp"
#include "decant/io/sites.hpp"
#include "decant/parallel/context.hpp"

/// Methylation calls from sequencing, sample by sample.
namespace decant::io {

/// A Bismark `.cov`, bedMethyl or bedGraph file, or a folder of `{chrom}-{context}.h5`.
struct CallSample {
  std::string name;
  Path path;
};

/// The samples in these files and folders; empty if they hold something else.
std::vector<CallSample> find_call_samples(const std::vector<Path>& paths);

struct CallOptions {
  Names contexts;  ///< Files of these contexts fill what a marker's own leaves unobserved.
  double least_depth = 1;
  bool both_strands = true;  ///< Whether a CpG's cytosine on the minus strand counts too.
};

/// Sites by samples. A beta is `missing` where it was not observed; a depth, where it is not known.
struct Calls {
  SourcePtr betas;
  SourcePtr depth;
};

/// A sample that cannot be read is named in a warning, and has no betas. Collective.
Calls read_calls(const Context& context, const std::vector<CallSample>& samples, const Sites& sites,
                 const CallOptions& options = {});

/// Every CpG that a sample has.
Sites list_sites(const CallSample& sample);

}  // namespace decant::io
