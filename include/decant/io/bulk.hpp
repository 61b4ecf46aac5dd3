#pragma once

#include "decant/core/assay.hpp"
#include "decant/core/options.hpp"
#include "decant/io/gene_map.hpp"
#include "decant/io/output.hpp"
#include "decant/io/sites.hpp"

namespace decant::io {

struct BulkOptions {
  std::string assay = "auto";
  std::string scale = "auto";

  OptionTable table();
};

/// A cohort's files, and what else is known that helps to read them.
struct BulkRequest {
  std::vector<Path> files;
  BulkOptions options;
  GeneMap map;
  /// If given, the bulk comes back with exactly these features, missing where it lacks them.
  const Table* reference = nullptr;
  std::string reference_file;
  /// If given, they tell whether the samples are in rows.
  const Names* samples = nullptr;
  bool allow_negative = false;
  Sites sites;              ///< Where the markers are, for per-sample methylation calls.
  std::vector<Path> depth;  ///< Matrices like the bulk: the reads behind each beta.
};

struct Bulk {
  SourcePtr values;  ///< On a linear scale; no feature or sample repeats.
  Assay assay = Assay::rna;
  Names aliases;          ///< A second name per feature, or empty.
  Indices found;          ///< The features that some file has.
  bool is_whole = false;  ///< Whether the values are whole numbers, as counts are.
  SourcePtr depth;        ///< Like the values, or null.
};

/// Collective.
Bulk read_bulk(const Context& context, const BulkRequest& request);

/// Writes the cohort as the matrix `bulk`, without holding it. Collective.
void import_bulk(const Context& context, const BulkRequest& request, Output& output);

/// The assay that the user declared or, failing that, that the values suggest.
Assay choose_assay(const std::string& declared, const Source& values);

/// A view in which rows of one name are one row: summed for RNA, averaged for methylation.
MatrixFile merge_repeats(MatrixFile matrix, Assay assay, const Path& file);

}  // namespace decant::io
