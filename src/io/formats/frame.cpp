#include "io/formats/frame.hpp"

#include "decant/core/error.hpp"
#include "io/text/cells.hpp"

namespace decant::io {

Names Frame::headings() const {
  Names all = file_->is_group(name_) ? file_->children(name_) : file_->fields(name_);
  std::erase_if(all, [](const std::string& heading) { return heading.starts_with('_'); });
  return all;
}

Names Frame::index() const {
  const Names given = file_->string_attribute(name_, "_index");
  for (const std::string& heading : {given.empty() ? "_index" : given[0], std::string("index")}) {
    if (Names names = column(heading); !names.empty()) return names;
  }
  throw InputError("{}: {} has no names. Write the file anew.", file_->path().string(), name_);
}

Labelling Frame::labelling(const std::string& heading) const {
  const std::string path = name_ + "/" + heading;
  Labelling found;
  std::string categories = name_ + "/__categories/" + heading;
  if (!file_->is_group(name_)) {
    const Names cells = file_->field(name_, heading);
    categories = "uns/" + heading + "_categories";
    if (!file_->has(categories)) return Labelling::of(cells);
    for (const std::string& cell : cells)
      found.codes.push_back(static_cast<int>(std::max(-1.0, parse_number(cell).value_or(-1))));
  } else {
    if (!file_->has(path)) return {};
    const bool is_new = file_->has(path + "/codes");
    if (is_new) categories = path + "/categories";
    if (!file_->has(categories)) return Labelling::of(text(path));
    const std::string codes = is_new ? path + "/codes" : path;
    found.codes.resize(file_->length(codes));
    file_->read_run(codes, 0, std::span(found.codes));
  }
  found.labels = text(categories);
  for (std::int32_t& code : found.codes)
    code = code >= 0 && code < std::ssize(found.labels) ? code : -1;
  return found;
}

Names Frame::column(const std::string& heading) const {
  const Labelling found = labelling(heading);
  Names names;
  for (const std::int32_t code : found.codes) names.push_back(code < 0 ? "" : found.labels[code]);
  return names;
}

Names Frame::text(const std::string& path) const {
  if (!file_->is_group(path)) return file_->strings(path);
  Names values = file_->strings(path + "/values");
  const Names mask = file_->has(path + "/mask") ? file_->strings(path + "/mask") : Names();
  for (size_t k = 0; k < std::min(values.size(), mask.size()); ++k) {
    if (mask[k] == "TRUE" || mask[k] == "1") values[k].clear();
  }
  return values;
}

}  // namespace decant::io
