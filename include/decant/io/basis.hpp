#pragma once

#include <map>

#include "decant/core/tree.hpp"
#include "decant/io/sites.hpp"

/// MethylDeconv's references: JSON files of markers, flat or for each node of a tree.
namespace decant::io {

struct Basis {
  /// Markers by types; for a hierarchy, by leaves. Where a marker has a beta only for a group, its
  /// leaves take that; where it has none for a branch, that takes the mean of those that it has.
  Table signature;
  Sites sites;
  std::vector<Link> links;                      ///< Empty for a flat basis.
  std::map<std::string, Indices> node_markers;  ///< Rows of the signature.
};

bool is_basis(const Path& path);

/// Of a hierarchy, the tree for `analyte`; if that is empty, its default or only tree.
Basis read_basis(const Path& path, const std::string& analyte = {});

/// The one name for an analyte's aliases: "Plasma" is "cfdna".
std::string canonical_analyte(std::string_view analyte);

}  // namespace decant::io
