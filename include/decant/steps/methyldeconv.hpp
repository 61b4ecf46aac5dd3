#pragma once

#include "decant/io/methyldeconv.hpp"

namespace decant::steps {

/// Does what `methyl-cell-deconv` does with these flags, and returns the manifest. Collective.
std::string run_methyldeconv(const Context& given, const io::methyldeconv::Flags& flags);

}  // namespace decant::steps
