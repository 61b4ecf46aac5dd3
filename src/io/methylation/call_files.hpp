#pragma once

#include <map>

#include "decant/io/calls.hpp"

namespace decant::io {

/// What one sample has at one site.
struct Count {
  double methylated = 0;
  double reads = 0;
  bool is_counted =
      true;  ///< False if the file has only betas, each of which then counts as a read.
};

/// The sites, in order along each chromosome.
class SiteIndex {
 public:
  explicit SiteIndex(const Sites& sites);

  struct Chromosome {
    std::string name;  ///< As the first site spells it.
    Indices sites;     ///< By their first base.
    Indices firsts;
    Indices reaches;  ///< The last base of any site so far, or of its partner on the minus strand.
  };

  const Sites& sites() const { return sites_; }
  const std::map<std::string, Chromosome>& chromosomes() const { return chromosomes_; }

 private:
  const Sites& sites_;
  std::map<std::string, Chromosome> chromosomes_;
};

/// Takes a chromosome and a CpG's position; the positions of a chromosome come in any order.
using TakeCpg = std::function<void(const std::string&, Index)>;

bool is_call_text(const Path& file);
std::vector<Count> count_text(const Path& file, const SiteIndex& index);
void list_text(const Path& file, const TakeCpg& take);

/// The chromosome of a file such as `1-CG.h5`, and its context; empty for another name.
std::pair<std::string, std::string> parse_hdf5_name(const Path& file);
std::vector<Count> count_hdf5(const Path& folder, const SiteIndex& index,
                              const CallOptions& options);
void list_hdf5(const Path& folder, const TakeCpg& take);

}  // namespace decant::io
