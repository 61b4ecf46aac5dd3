#pragma once

#include <optional>

#include "decant/core/assay.hpp"
#include "decant/core/edges.hpp"
#include "decant/core/options.hpp"
#include "decant/core/source.hpp"
#include "decant/parallel/context.hpp"

/// What each cell type expresses, and which of its genes vary together. docs/networks.md gives the
/// model.
namespace decant::networks {

struct Options {
  std::string method = "auto";
  double fdr = 0.05;
  std::optional<double> threshold;
  std::optional<Index> top;
  bool weighted = true;
  bool permute = false;
  Names compare_types;

  OptionTable table();
};

struct Problem {
  SourcePtr bulk;   ///< Genes by samples.
  Table fractions;  ///< The same samples by cell types; a row may be missing.
  Assay assay = Assay::rna;
  /// Recorded effects to remove: one per row, with a column per sample.
  Matrix covariates;
  /// The genes whose network is wanted, ascending. The others still help to calibrate the samples.
  std::optional<Indices> genes;
  /// To compare two groups of samples: 0 or 1 for each sample, or -1 for neither.
  Indices groups;
  Index seed = 1;
};

struct TypeSummary {
  std::string name;
  std::string set_aside;  ///< Why it has no network; empty if it has one.
  double mean_fraction = 0;
  double edges = missing;
  /// The least correlation that would be found four times in five, in a typical pair of genes.
  double detectable = missing;
  /// With csnet, the SCAD threshold; otherwise the least |z| of an edge.
  double threshold = missing;
  /// The factor by which standard errors were widened to fit the bulk of the pairs.
  double inflation = missing;
};

/// Pairs of genes, which are too many to hold. They come in order of type, source and target.
class Pairs {
 public:
  virtual ~Pairs() = default;
  /// Hands `sink` the records, wave by wave. Collective.
  virtual void write(const ShardSink<double>& sink) const = 0;
};

struct Result {
  /// Genes by the types that have a network. A gene that could not be fitted is missing.
  Table means;
  Table variances;
  Table variance_errors;
  Vector noise;  ///< Per gene, the variance that measuring adds to a usual sample.
  std::vector<TypeSummary> types;
  /// Records of type, source, target, correlation, se, q and z; the first three are positions in
  /// `means`.
  std::shared_ptr<const Pairs> edges;
  /// With a comparison: records of contrast, source, target, first, second, difference, se and q.
  std::shared_ptr<const Pairs> differences;
  Names contrasts;  ///< The types, for groups of samples; else "A - B".
  /// What was fitted for each sample used: scale, dispersion, fractions and hidden factors.
  Table samples;
  /// The strongest edges, few enough to hold on every rank.
  std::vector<Edge> strongest;
};

/// Collective. Throws InputError if the fractions cannot tell the types apart.
Result fit(const Context& context, const Problem& problem, const Options& options = {});

/// A gene's place in its type's network.
struct Membership {
  Index type = 0;
  Index gene = 0;
  Index module = 0;  ///< From 1, largest first within the type.
  Index degree = 0;
  double connectivity = 0;  ///< The sum of |weight| over its edges within the module.
  bool hub = false;
};

/// Groups each type's genes into densely linked modules of at least five.
std::vector<Membership> find_modules(const std::vector<Edge>& edges);

}  // namespace decant::networks
