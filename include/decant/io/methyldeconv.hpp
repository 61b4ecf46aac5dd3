#pragma once

#include "decant/io/basis.hpp"
#include "decant/io/calls.hpp"

/// MethylDeconv's project file and outputs. docs/methylation.md lists the keys.
namespace decant::io::methyldeconv {

/// The flags of `methyl-cell-deconv`; empty where not given.
struct Flags {
  Path project;
  Path output_dir;
  Path step_override;
  Path resolved_config;
};

struct Project {
  std::vector<CallSample> samples;
  Names groups;  ///< Per sample.
  bool is_tree = false;
  std::string analyte;
  Path basis;
  CallOptions calls;
  double least_share = 0;  ///< Of the markers, that must be observed.
  std::string id_heading;
  std::string use_gpu;  ///< As JSON; it is only echoed.
  Path output_dir;
};

/// Throws std::runtime_error without a project or samples, and InputError for bad settings.
Project read_project(const Flags& flags);

/// For a tree without a hierarchy file, the blood tree is built on the flat basis.
Basis read_project_basis(const Project& project);

struct Outcome {
  Matrix fractions;  ///< Samples by types.
  Indices observed;
  Names statuses;
};

/// Writes `cell_fractions.csv` and its manifest, and returns the latter.
std::string write_outputs(const Project& project, const Basis& basis, const Outcome& outcome);

}  // namespace decant::io::methyldeconv
