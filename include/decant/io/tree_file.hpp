#pragma once

#include "decant/core/file.hpp"
#include "decant/core/tree.hpp"

namespace decant::io {

/// A table of `parent` and `child`, a Newick file, or the `analyte`'s tree of a MethylDeconv basis.
std::vector<Link> read_links(const Path& path, const std::string& analyte = {});

/// Types that the tree lacks go under its root. Throws InputError for a leaf that is no type.
Lineage lineage_of(std::vector<Link> links, const Names& types, const Path& file);

}  // namespace decant::io
