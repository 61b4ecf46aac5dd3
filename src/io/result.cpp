#include "decant/io/result.hpp"

#include "decant/core/error.hpp"
#include "decant/io/output.hpp"
#include "io/hdf5/reader.hpp"

namespace decant::io {
namespace {

Path file_of(const Path& path) { return is_directory(path) ? path / result_file : path; }

}  // namespace

bool Result::exists(const Path& path) {
  const Path file = file_of(path);
  return is_regular_file(file) && is_hdf5(file) &&
         !Hdf5Reader(file).integer_attribute("/", "decant_format").empty();
}

Result::Result(const Path& path) {
  if (!exists(path)) {
    throw InputError("{}: is not the result of a decant step. Give that step's --out folder.",
                     path.string());
  }
  file_ = std::make_shared<Hdf5Reader>(file_of(path));
  if (const Index format = file_->integer_attribute("/", "decant_format")[0];
      format > format_version) {
    throw InputError("{}: has format {}, and this decant reads up to {}. Upgrade decant.",
                     path.string(), format, format_version);
  }
}

const Path& Result::path() const { return file_->path(); }

bool Result::has(const std::string& name) const { return file_->has(name); }

void Result::require(const std::string& name) const {
  if (has(name)) return;
  throw InputError("{}: holds no '{}'. Give the folder of the step that makes it.", path().string(),
                   name);
}

Names Result::strings(const std::string& name) const {
  require(name);
  return file_->strings(name);
}

MatrixFile Result::matrix(const std::string& name) const {
  require(name);
  const auto read = [file = file_, values = name + "/values"](Range rows, Range columns) {
    return file->matrix(values, rows, columns);
  };
  MatrixFile matrix{computed(strings(name + "/rows"), strings(name + "/columns"), read)};
  if (has(name + "/aliases")) matrix.aliases = strings(name + "/aliases");
  if (!matrix.aliases.empty()) matrix.aliases.resize(matrix.values->feature_count());
  matrix.known_linear = has(name + "/scale");
  return matrix;
}

Table Result::table(const std::string& name) const { return matrix(name).values->read_all(); }

Index Result::record_count(const std::string& name, const std::string& number_column) const {
  require(name);
  return file_->shape(name + "/" + number_column, 1)[0];
}

Names Result::labels(const std::string& name, const std::string& column) const {
  require(name);
  return strings(name + "/" + column + "/categories");
}

Matrix Result::records(const std::string& name, const Names& columns, Range range) const {
  Matrix values(0, range.size());
  for (const std::string& column : columns) {
    const std::string path = fmt::format("{}/{}", name, column);
    const bool labelled = file_->is_group(path);
    const Vector numbers = file_->numbers(labelled ? path + "/codes" : path, range);
    const auto labels =
        labelled ? static_cast<double>(file_->shape(path + "/categories", 1)[0]) : 0;
    if (labelled &&
        std::ranges::any_of(numbers, [&](double c) { return !(c >= 0 && c < labels); })) {
      throw InputError("{}: '{}' is damaged. Run its step again.", this->path().string(), path);
    }
    values.append_row(numbers);
  }
  return values.transposed();
}

}  // namespace decant::io
