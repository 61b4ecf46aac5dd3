#pragma once

#include <nlohmann/json.hpp>

#include "decant/core/error.hpp"
#include "io/text/line_chunks.hpp"

namespace decant::io {

using Json = nlohmann::ordered_json;

/// What `use` makes of a JSON file. Bad syntax, or a key that is absent or of the wrong type, is an
/// InputError that names the file.
template <class Use>
auto with_json(const Path& path, const Use& use) {
  try {
    return use(Json::parse(read_small_text(path)));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw InputError("{}: {}. Correct the file.", path.string(), what.substr(what.find(']') + 2));
  }
}

}  // namespace decant::io
