#include "decant/methods/reference.hpp"

#include <cmath>

#include "decant/core/random.hpp"
#include "decant/io/matching.hpp"
#include "decant/io/result.hpp"
#include "decant/linalg/products.hpp"
#include "support/mixtures.hpp"

namespace decant::test {
namespace {

/// `cells` has a row per cell. Genes past its columns are zero.
reference::Result build(const Context& context, const Matrix& cells,
                        const reference::Labels& labels, Index genes = 0) {
  SparseSource counts = sparse_from(cells.columns(), cells.rows(), true, [&](Range range) {
    return cells.part(range, {0, cells.columns()});
  });
  counts.features = std::max(genes, cells.columns());
  std::vector<Indices> parts;
  for (Index g = 0; g < cells.columns(); ++g) parts.push_back({g});
  return reference::from_cells(context, counts, parts, labels);
}

struct Cells {
  Matrix counts;
  reference::Labels labels;
};

/// Poisson cells. Type 0 has the first third of the genes five times as high; the others are alike.
/// A donor's genes vary by 20%, and in each cell the first ten go up and down together.
Cells draw_cells(Index cells, Index genes, Index donors) {
  Cells drawn{Matrix(cells, genes), {{numbered("t", 3)}, {numbered("d", donors)}}};
  Random random(1, "cells");
  Matrix effects(donors, genes);
  for (double& effect : effects.values()) effect = random.gamma(25) / 25;
  for (Index i = 0; i < cells; ++i) {
    const Index donor = random.below(donors);
    drawn.labels.types.codes.push_back(static_cast<int>(i % 3));
    drawn.labels.donors.codes.push_back(static_cast<int>(donor));
    const double shared = random.gamma(4) / 4;
    for (Index g = 0; g < genes; ++g) {
      const double level = (i % 3 == 0 && 3 * g < genes ? 10 : 2) * (g < 10 ? shared : 1);
      drawn.counts(i, g) = random.poisson(level * effects(donor, g));
    }
  }
  return drawn;
}

TEST(Reference, MatchesAHandCalculation) {
  // One donor has the cells 1 and 3; the other has 4, 6, 6 and 8.
  const Matrix cells{6, 2, {1, 3, 3, 1, 4, 2, 6, 2, 6, 2, 8, 2}};
  const auto types =
      build(world(), cells, {{{"t"}, {0, 0, 0, 0, 0, 0}}, {{"a", "b"}, {0, 0, 1, 1, 1, 1}}}).types;
  EXPECT_LT(distance(types.means, {2, 1, {4, 2}}), 1e-12);
  EXPECT_DOUBLE_EQ(types.sizes[0], 6);
  EXPECT_NEAR(types.cell_variance(0, 0), 1.5 / (1 - 0.375), 1e-9);
  EXPECT_NEAR(types.donor_variance(0, 0), 8 - 2.4 * 0.375, 1e-9);
  EXPECT_NEAR(types.variance(0, 0), 1.125, 1e-9);  // of 3 and 4.5, at a size of 6
}

TEST(Reference, RecoversBothVariancesMarkersAndCovariance) {
  const Cells cells = draw_cells(9000, 90, 30);
  const reference::Result result = build(world(), cells.counts, cells.labels);
  const auto plain = [](const Matrix& values) {
    return mean(values.part({30, 90}, {1, 3}).values());
  };
  EXPECT_NEAR(plain(result.types.cell_variance), 2, 0.05);
  EXPECT_NEAR(plain(result.types.donor_variance), 0.16, 0.02);
  EXPECT_LT(std::ranges::max(std::span(result.markers[0]).first(30)), 30);
  EXPECT_THAT(result.alike, ElementsAre(std::pair<Index, Index>(1, 2)));
  const Matrix covariance = column_products(result.cell_loadings[0], result.cell_loadings[0]);
  EXPECT_NEAR(mean(covariance.part({0, 5}, {5, 10}).values()), 25, 4);
  EXPECT_NEAR(mean(covariance.part({10, 20}, {20, 30}).values()), 0, 0.2);
}

TEST(Reference, DonorsThatSharePoolsGiveTheSameMeans) {
  const Cells cells = draw_cells(3000, 60, 50);
  const auto exact = build(alone(), cells.counts, cells.labels).types;
  const auto pooled = build(alone(), cells.counts, cells.labels, 400'000).types;
  EXPECT_LT(distance(pooled.means, exact.means), 1e-5);
  EXPECT_GT(distance(pooled.donor_variance, exact.donor_variance), 0);
  EXPECT_NEAR(mean(pooled.donor_variance.values()) / mean(exact.donor_variance.values()), 1, 0.2);
}

TEST(ReferenceOnRanks, EqualsOneRankToTheLastBit) {
  Cells cells = draw_cells(6000, 300, 7);
  scale(cells.counts.values(), 0.37);
  const reference::Result shared = build(world(), cells.counts, cells.labels);
  const reference::Result single = build(alone(), cells.counts, cells.labels);
  EXPECT_EQ(distance(shared.types.means, single.types.means), 0);
  EXPECT_EQ(distance(shared.types.cell_variance, single.types.cell_variance), 0);
  EXPECT_EQ(distance(shared.cell_loadings[0], single.cell_loadings[0]), 0);
}

class Atlases : public testing::Test {
 protected:
  void SetUp() override { RUN_PYTHON(folder, "atlas_files.py"); }

  double distance_to(const std::string& expected, const std::string& flags) {
    succeed(folder, "reference --donor-key donor --out o " + flags);
    return distance(table_in(folder / "o/signature.tsv").values,
                    table_in(folder / expected).values);
  }

  Folder folder;
};

TEST_F(Atlases, EveryLayoutGivesTheMeanOverDonors) {
  for (const std::string name : {"raw.h5ad", "layer.h5ad", "dense.h5ad"})
    EXPECT_LT(distance_to("all.tsv", "--cells atlases/" + name), 1e-8) << name;
  for (const std::string name : {"tenx.h5", "mtx", "table.tsv"})
    EXPECT_LT(distance_to("all.tsv", "--labels labels.tsv --cells atlases/" + name), 1e-8) << name;
  EXPECT_LT(distance_to("all.tsv", "--cells logged.h5ad --bulk-scale ln+1"), 1e-5);
}

TEST_F(Atlases, FiltersMergesAndSplitsByState) {
  const std::string cells = "--cells atlases/raw.h5ad ";
  EXPECT_LT(
      distance_to("filtered.tsv", cells + "--filter is_primary_data=true --filter 'quality>0.25'"),
      1e-8);
  EXPECT_LT(distance_to("all.tsv", cells + "--state-key is_primary_data"), 1e-8);
  EXPECT_LT(
      distance(table_in(folder / "o/state_signature.tsv").values.pick_columns(Indices{0, 2, 4}),
               table_in(folder / "primary.tsv").values),
      1e-8);
  succeed(folder, "fractions --bulk primary.tsv --reference o --state true --out f");
  EXPECT_LT(distance(table_in(folder / "f/fractions.tsv").values, diagonal_matrix(Vector(3, 1.0))),
            1e-6);

  succeed(folder,
          "reference --out o " + cells + "--filter 'cell_type!=CD4-positive, alpha-beta T cell'");
  EXPECT_THAT(table_in(folder / "o/signature.tsv").columns, ElementsAre("B", "T/NK"));
  folder.write("merge.tsv", "type\tgroup\nCD4-positive, alpha-beta T cell\tT\nT/NK\tT\n");
  succeed(folder, "reference --out o --groups merge.tsv " + cells);
  EXPECT_THAT(table_in(folder / "o/signature.tsv").columns, ElementsAre("B", "T"));
}

TEST_F(Atlases, ServeEveryMethodUnderIdsOrSymbols) {
  succeed(folder, "reference --cells atlases/raw.h5ad --donor-key donor --out o");
  ASSERT_EQ(
      shell(
          folder,
          R"(awk -F '\t' 'BEGIN { print "gene\ts" } )"
          R"(NR > 1 { print "SYM" NR - 2 "\t" 200 * $2 + 300 * $3 + 500 * $4 }' all.tsv >mix.tsv)")
          .status,
      0);
  for (const std::string method : {"auto", "wls", "gls"}) {
    succeed(folder, "fractions --bulk mix.tsv --reference o --out f --method " + method);
    EXPECT_LT(distance(table_in(folder / "f/fractions.tsv").values, {1, 3, {0.2, 0.3, 0.5}}), 1e-4);
    EXPECT_TRUE(exists(folder / "f/rna_fractions.tsv"));
  }
}

TEST_F(Atlases, BadRequestsNameTheirCause) {
  for (const auto& [flags, message] : std::vector<std::pair<std::string, std::string>>{
           {"logged.h5ad", "log-scaled"},
           {"atlases/raw.h5ad --type-key celltype", "Did you mean 'cell_type'"},
           {"atlases/raw.h5ad --filter cell_type=NK", "which no cell has"},
           {"atlases/raw.h5ad --filter 'quality>2'", "no cell is left"},
           {"atlases/raw.h5ad --layer counts", "has no layer"},
           {"atlases/tenx.h5", "--labels"}}) {
    const Outcome outcome = decant(folder, "reference --out o --cells " + flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.output, HasSubstr(message));
  }
}

TEST(Reference, SortedSamplesAreScaledToAMillionAndAveraged) {
  const Folder folder;
  folder.write("sorted.tsv", "gene\ta1\ta2\tb1\tother\nx\t80\t600\t10\t1\ny\t20\t400\t90\t1\n");
  folder.write("sheet.csv", "id,cell_type\nb1,B\na2,A\na1,A\n");
  EXPECT_THAT(succeed(folder, "reference --bulk sorted.tsv --labels sheet.csv --out o"),
              HasSubstr("seen in one donor"));
  EXPECT_LT(distance(table_in(folder / "o/signature.tsv").values, {2, 2, {1e5, 7e5, 9e5, 3e5}}),
            1e-6);
  EXPECT_LT(
      distance(table_in(folder / "o/variance.tsv").values, {2, 2, {missing, 2e10, missing, 2e10}}),
      1);
  EXPECT_FALSE(exists(folder / "o/cell_sizes.tsv"));
}

}  // namespace
}  // namespace decant::test
