#pragma once

#include "decant/core/edges.hpp"
#include "decant/core/options.hpp"
#include "decant/core/source.hpp"
#include "decant/core/tree.hpp"
#include "decant/parallel/context.hpp"

/// Cohorts whose truth is known. docs/simulate.md gives the model.
namespace decant::simulate {

struct Options {
  Index genes = 1000;
  Index samples = 500;
  Index types = 6;
  std::string assay = "rna";
  std::optional<Index> markers;
  double depth = 500;
  double variation = 0.3;
  double correlation = 0.7;
  double module_share = 0.5;
  double concentration = 10;
  double library_sd = 0;
  double batch_sd = 0;
  std::optional<double> tail_degrees;
  double outliers = 0;
  double fraction_error = 0;
  Index family_size = 1;
  double size_sd = 0;
  double distorted = 0;
  double cell_loss = 0;
  std::optional<Index> measured;
  std::string design = "independent";
  double drift = 0.1;

  OptionTable table();
};

struct Cohort {
  SourcePtr bulk;   ///< Genes by samples.
  Table profiles;   ///< Genes by types: the mean of each type.
  Table signature;  ///< The markers' rows of `profiles`.
  Table fractions;  ///< Samples by types.
  Table measured;   ///< The fractions with their error.
  Table samples;    ///< Each sample's batch and library size, and whether it is an outlier.
  Table types;      ///< Each type's RNA per cell, and the share of its cells that measuring keeps.
  std::vector<Link> tree;
  EdgeList edges;  ///< Every correlated pair.
};

/// Collective.
Cohort draw(const Context& context, const Options& options, Index seed = 1);

}  // namespace decant::simulate
