#pragma once

#include "decant/core/sparse.hpp"
#include "io/hdf5/reader.hpp"

namespace decant::io {

/// AnnData's `obs` or `var`: a group of columns or, up to 0.6, one dataset of records.
class Frame {
 public:
  Frame(std::shared_ptr<const Hdf5Reader> file, std::string name)
      : file_(std::move(file)), name_(std::move(name)) {}

  Names headings() const;
  Names index() const;
  /// Both are empty if there is no such column.
  Labelling labelling(const std::string& heading) const;
  Names column(const std::string& heading) const;

 private:
  Names text(const std::string& path) const;

  std::shared_ptr<const Hdf5Reader> file_;
  std::string name_;
};

}  // namespace decant::io
