#pragma once

#include <unordered_map>

#include "decant/core/file.hpp"

namespace decant::io {

/// What a feature's name has in common with its other spellings: upper case, without an Ensembl
/// version, a `_PAR_Y` or an EPIC v2 probe suffix.
std::string feature_key(std::string_view name);

/// Leads from transcripts to genes, and from ids to symbols.
class GeneMap {
 public:
  GeneMap() = default;
  /// Each file is a table or a GTF.
  explicit GeneMap(const std::vector<Path>& files);

  bool empty() const { return next_.empty(); }
  /// What `name` maps to, then what that maps to, and so on; empty if the map does not know it.
  Names follow(std::string_view name) const;

  /// A name keeps the first target that it was given.
  void add(std::string_view from, std::string_view to);

 private:
  void add_table(const Path& path);

  std::unordered_map<std::string, std::string> next_;
};

/// Each gene's length in bases, from a table with a `length` column or from the exons of a GTF.
std::vector<std::pair<std::string, double>> read_gene_lengths(const Path& path);

}  // namespace decant::io
