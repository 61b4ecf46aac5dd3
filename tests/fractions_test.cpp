#include "decant/methods/fractions.hpp"

#include <cmath>

#include "decant/linalg/products.hpp"
#include "decant/methods/markers.hpp"
#include "decant/methods/score.hpp"
#include "decant/methods/simulate.hpp"
#include "decant/numerics/dense.hpp"
#include "support/mixtures.hpp"

namespace decant::test {
namespace {

using fractions::Status;

fractions::Result fit(const Matrix& bulk, const Matrix& signature, const std::string& method,
                      Assay assay = Assay::rna) {
  return fractions::fit(world(), {*source(bulk), signature, assay}, {method});
}

Matrix mixtures(Index samples, Index types) {
  Matrix truth = random_matrix(samples, types, 2);
  truth(0, 0) = 0;
  for (Index i = 0; i < samples; ++i) scale(truth.row(i), 1 / sum(truth.row(i)));
  return truth;
}

Vector scores_of(const fractions::Result& result, const Matrix& truth) {
  return score::compare_fractions({result.fractions, result.lower, result.upper}, truth)
      .part({0, 1}, {0, 4})
      .take_values();
}

TEST(Fractions, EveryMethodRecoversExactMixturesAroundMissingValues) {
  const Matrix signature = random_matrix(80, 5, 1);
  const Matrix truth = mixtures(30, 5);
  Matrix bulk = row_products(signature, truth);
  for (Index g = 0; g < 30; ++g) bulk(g, g) = missing;
  for (const char* method : {"nnls", "simplex", "auto"}) {
    for (const Assay assay : {Assay::rna, Assay::methylation}) {
      const fractions::Result result = fit(bulk, signature, method, assay);
      EXPECT_LT(distance(result.fractions, truth), 1e-8) << method;
      EXPECT_LT(distance(result.upper, truth), 1e-6) << method;
      EXPECT_EQ(result.features_used, Indices(30, 79));
    }
  }
}

TEST(Fractions, SimplexAndNnlsDifferAsTheirDefinitionsSay) {
  const Matrix identity{2, 2, {1, 0, 0, 1}};
  EXPECT_LT(distance(fit({2, 1, {0.6, 0.2}}, identity, "simplex").fractions, {1, 2, {0.7, 0.3}}),
            1e-12);
  EXPECT_LT(distance(fit({2, 1, {0.6, 0.2}}, identity, "nnls").fractions, {1, 2, {0.75, 0.25}}),
            1e-12);
}

TEST(Fractions, OneBadSampleNeverStopsTheCohort) {
  const Matrix signature = random_matrix(50, 3, 1);
  const Matrix truth = mixtures(25, 3);
  Matrix bulk = row_products(signature, truth);
  for (Index g = 0; g < 50; ++g) {
    bulk(g, 1) = 0;
    bulk(g, 2) = g < 2 ? 1 : missing;
    bulk(g, 3) = 1e300;
  }
  for (const char* method : {"nnls", "simplex", "auto", "wls", "robust", "svr"}) {
    const fractions::Result result = fit(bulk, signature, method);
    EXPECT_THAT(
        pick(result.status, all_indices(4)),
        ElementsAre(Status::ok, Status::no_signal, Status::too_few_features, Status::no_signal));
    EXPECT_TRUE(std::isnan(result.fractions(1, 0)));
    EXPECT_LT(distance(result.fractions.part({4, 25}, {0, 3}), truth.part({4, 25}, {0, 3})), 1e-8)
        << method;
  }
}

TEST(Fractions, TypesThatCannotBeToldApartGetWholeIntervals) {
  Matrix signature = random_matrix(60, 3, 1);
  for (Index g = 0; g < 60; ++g) signature(g, 1) = signature(g, 0);
  Matrix bulk = row_products(signature, {1, 3, {0.2, 0.3, 0.5}});
  add_scaled(bulk.values(), random_matrix(60, 1, 5).values(), 0.01);
  EXPECT_THAT(markers::near_identical_types(signature), ElementsAre(std::pair<Index, Index>(0, 1)));
  for (const char* method : {"nnls", "simplex", "auto"}) {
    const fractions::Result result = fit(bulk, signature, method);
    EXPECT_GT(result.upper(0, 0) - result.lower(0, 0), 0.9) << method;
    EXPECT_LT(result.upper(0, 2) - result.lower(0, 2), 0.05) << method;
  }
}

TEST(Fractions, AutoIgnoresTheUnitsOfRna) {
  const auto cohort = simulate::draw(alone(), {.genes = 200, .samples = 40});
  Matrix bulk = cohort.bulk->read_all().values.transposed();
  const Matrix before = fit(bulk.transposed(), cohort.signature.values, "auto").fractions;
  for (Index i = 0; i < 40; ++i) scale(bulk.row(i), std::pow(10.0, i % 9 - 4));
  EXPECT_LT(distance(fit(bulk.transposed(), cohort.signature.values, "auto").fractions, before),
            1e-7);
}

TEST(Fractions, AutoBeatsNnlsAndBothCoverTheTruth) {
  const auto cohort = simulate::draw(
      alone(), {.genes = 500, .samples = 400, .module_share = 0, .library_sd = 0.4}, 5);
  const Matrix bulk = cohort.bulk->read_all().values;
  const Vector plain =
      scores_of(fit(bulk, cohort.signature.values, "nnls"), cohort.fractions.values);
  const fractions::Result result = fit(bulk, cohort.signature.values, "auto");
  const Vector weighted = scores_of(result, cohort.fractions.values);
  EXPECT_LT(weighted[0], plain[0] / 2);
  EXPECT_NEAR(plain[3], 0.95, 0.025);
  EXPECT_NEAR(weighted[3], 0.95, 0.025);
  // The stored information gives the same intervals again.
  const fractions::Result again =
      fractions::mapped(alone(), result, diagonal_matrix(Vector(6, 2.0)));
  EXPECT_LT(distance(again.upper, result.upper), 1e-9);
}

TEST(Fractions, AutoLearnsWhichFeaturesAreNoisy) {
  const Matrix signature = random_matrix(120, 4, 1, 0.1, 0.9);
  const Matrix truth = mixtures(150, 4);
  Matrix bulk = row_products(signature, truth);
  for (Index g = 0; g < 120; ++g)
    add_scaled(bulk.row(g), random_matrix(1, 150, 9 + g, -1, 1).values(), g % 4 == 0 ? 0.005 : 0.1);
  const auto error = [&](bool learn) {
    return scores_of(
        fractions::fit(world(), {*source(bulk), signature, Assay::methylation}, {"auto", learn}),
        truth)[0];
  };
  EXPECT_LT(error(true), error(false) / 2);
}

TEST(Fractions, AutoKeepsToMarkersWhenOtherFeaturesMislead) {
  Matrix signature = random_matrix(3000, 3, 1, 90, 110);
  for (Index g = 0; g < 300; ++g) signature(g, g % 3) = 2000;
  const Matrix truth = mixtures(10, 3);
  Matrix bulk =
      entrywise_product(row_products(signature, truth), random_matrix(3000, 10, 3, 0.97, 1.03));
  EXPECT_EQ(fit(bulk, signature, "auto").features_used[0], 3000);
  for (Index g = 300; g < 3000; ++g) std::ranges::fill(bulk.row(g), 3 * signature(g, 0));
  const fractions::Result result = fit(bulk, signature, "auto");
  EXPECT_EQ(result.features_used[0], 240);
  EXPECT_LT(distance(result.fractions, truth), 0.01);
}

TEST(Fractions, GlsEqualsItsFormulaOnTheMeasuredFeatures) {
  const Matrix signature = random_matrix(12, 2, 1, 1, 9);
  Matrix bulk = row_products(signature, {2, 2, {0.4, 0.6, 0.7, 0.3}});
  add_scaled(bulk.values(), random_matrix(12, 2, 2, -1, 1).values(), 0.3);
  bulk(11, 1) = missing;
  Covariances covariances{.noise = Vector(12)};
  Matrix total(12, 12);
  for (Index j = 0; j < 2; ++j) {
    const Matrix root = random_matrix(12, 20, 3 + j, -1, 1);
    covariances.types.push_back({{{all_indices(12), row_products(root, root)}}});
    add_scaled(total.values(), row_products(root, root).values(), 0.25);
  }
  const Matrix found =
      fractions::fit(world(), {*source(bulk), signature, Assay::rna, 1, &covariances}, {"gls"})
          .fractions;
  for (Index i = 0; i < 2; ++i) {
    const Range seen{0, 12 - i};
    const Matrix means = signature.part(seen, {0, 2});
    const Matrix weighted = column_products(means, invert_semidefinite(total.part(seen, seen)));
    const Vector x = solve_semidefinite(product(weighted, means),
                                        times(weighted, bulk.part(seen, {i, i + 1}).values()));
    EXPECT_NEAR(found(i, 0), x[0] / sum(x), 1e-9);
  }
}

TEST(FractionsOnRanks, EqualOneRankToTheLastBit) {
  const auto cohort = simulate::draw(alone(), {.genes = 1300, .samples = 150});
  const fractions::Problem problem{*cohort.bulk, cohort.signature.values};
  const fractions::Result shared = fractions::fit(world(), problem);
  const fractions::Result single = fractions::fit(alone(), problem);
  EXPECT_EQ(distance(shared.fractions, single.fractions), 0);
  EXPECT_EQ(distance(shared.information, single.information), 0);
}

TEST(Score, MatchesAHandCalculation) {
  const score::Estimates summed{{2, 2, {0.4, 0.6, 0.75, 0.25}}};
  const Matrix scores = score::compare_fractions(summed, {2, 2, {0.5, 0.5, 0.55, 0.45}});
  EXPECT_LT(distance(scores.part({0, 1}, {0, 4}), {1, 4, {std::sqrt(0.025), 0.15, 1, missing}}),
            1e-12);

  const EdgeList truth{{"t"},
                       {"a", "b", "c", "d"},
                       {{0, 0, 1, true, 0.7}, {0, 1, 2, true, 0.7}, {0, 0, 2, false, 0.2}}};
  const EdgeList found{{"t"}, {"d", "c", "b", "a"}, {{0, 2, 3}, {0, 1, 3}, {0, 0, 3}}};
  EXPECT_LT(
      distance(score::compare_edges(found, truth, 0.3, false), {1, 4, {3, 1.0 / 3, 0.5, 2.0 / 3}}),
      1e-12);
  EXPECT_LT(distance(score::compare_edges(found, truth, 0.3, true), {1, 4, {3, 2.0 / 3, 0.5, 0.4}}),
            1e-12);
}

}  // namespace
}  // namespace decant::test
