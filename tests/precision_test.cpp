#include "decant/methods/precision.hpp"

#include <cmath>

#include "decant/core/random.hpp"
#include "decant/linalg/products.hpp"
#include "decant/numerics/dense.hpp"
#include "decant/numerics/sparse_factor.hpp"
#include "methods/precision/lasso.hpp"
#include "support/support.hpp"

namespace decant::test {
namespace {

/// The sample covariance of a chain in which neighbours correlate at 0.6.
Matrix chain(Index genes, Index samples, Index seed = 1) {
  Random random(seed, "chain");
  Matrix values(genes, samples);
  for (Index g = 0; g < genes; ++g) {
    for (Index i = 0; i < samples; ++i)
      values(g, i) = g == 0 ? random.normal() : 0.6 * values(g - 1, i) + 0.8 * random.normal();
  }
  scale(values.values(), 1 / std::sqrt(static_cast<double>(samples)));
  return row_products(values, values);
}

Matrix indefinite(Index genes) {
  Matrix matrix = chain(genes, 200);
  const Matrix noise = random_matrix(genes, genes, 3, -0.1, 0.1);
  add_scaled(matrix.values(), noise.values(), 1);
  add_scaled(matrix.values(), noise.transposed().values(), 1);
  return matrix;
}

Matrix dense(const std::vector<Edge>& entries, Index size) {
  Matrix matrix(size, size);
  for (const Edge& entry : entries)
    matrix(entry.source, entry.target) = matrix(entry.target, entry.source) = entry.weight;
  return matrix;
}

precision::Result solve(const Context& context, const Matrix& covariance,
                        const precision::Options& options) {
  const Names names = numbered("g", covariance.rows());
  return precision::from_covariance(context, *source_of({names, names, covariance}), options);
}

/// The largest violation of the graphical lasso's optimality conditions.
double violation(const Matrix& covariance, const Matrix& found, double on_support,
                 double off_support) {
  const Matrix fitted = invert_semidefinite(found);
  double worst = 0;
  for (Index a = 0; a < found.rows(); ++a) {
    for (Index b = 0; b <= a; ++b) {
      const double gap = fitted(a, b) - covariance(a, b);
      worst = std::max(worst,
                       found(a, b) == 0
                           ? std::abs(gap) - off_support
                           : std::abs(gap - (a == b ? 0 : std::copysign(on_support, found(a, b)))));
    }
  }
  return worst;
}

TEST(GraphicalLasso, TwoGenesHaveAClosedForm) {
  const Matrix found =
      dense(solve(world(), {2, 2, {4, 1.5, 1.5, 1}}, {.penalty = 0.5, .refit = false}).entries, 2);
  EXPECT_LT(distance(found, invert_semidefinite({2, 2, {4, 1, 1, 1}})), 1e-7);
}

TEST(GraphicalLasso, MeetsTheOptimalityConditionsEvenWithFewerSamplesThanGenes) {
  for (Index seed = 0; seed < 12; ++seed) {
    const Index genes = 20 + 10 * seed;
    Matrix covariance = chain(genes, seed % 2 == 0 ? 40 : 400, seed);
    const Matrix units = random_matrix(genes, 1, seed, 0.5, 2);
    covariance = entrywise_product(covariance, row_products(units, units));
    const double penalty = 0.15 + 0.1 * static_cast<double>(seed % 5);
    const Matrix lasso =
        dense(solve(world(), covariance, {.penalty = penalty, .refit = false}).entries, genes);
    EXPECT_LT(violation(covariance, lasso, penalty, penalty), 1e-5) << seed;
    EXPECT_GT(symmetric_spectrum(lasso).values.back(), 0);
    if (seed % 2 == 0) continue;
    const Matrix refitted = dense(solve(world(), covariance, {.penalty = penalty}).entries, genes);
    EXPECT_LT(violation(covariance, refitted, 0, 1e9), 1e-5) << seed;
    EXPECT_EQ(std::ranges::count(refitted.values(), 0), std::ranges::count(lasso.values(), 0));
  }
}

TEST(GraphicalLasso, AnIndefiniteMatrixIsProjectedFirst) {
  const Matrix given = indefinite(60);
  Spectrum spectrum = symmetric_spectrum(given);
  ASSERT_LT(spectrum.values.back(), -0.3);
  for (Index k = 0; k < 60; ++k)
    scale(spectrum.vectors.row(k), std::sqrt(std::max(0.0, spectrum.values[k])));
  const Matrix found = dense(solve(world(), given, {.penalty = 0.1, .refit = false}).entries, 60);
  EXPECT_LT(violation(column_products(spectrum.vectors, spectrum.vectors), found, 0.1, 0.1), 1e-5);
}

TEST(GraphicalLasso, ExtendedBicFindsTheChain) {
  for (const std::optional<Index> samples : {std::optional<Index>(1000), std::optional<Index>()}) {
    const precision::Result result = solve(world(), chain(80, 1000), {.sample_size = samples});
    EXPECT_EQ(std::ranges::count_if(result.entries,
                                    [](const Edge& e) { return e.target == e.source + 1; }),
              79);
    EXPECT_LE(result.entries.size(), 80 + 79 + 4);
  }
}

TEST(GraphicalLasso, RefusesWhatIsNoCovariance) {
  const auto refused = [](const Matrix& matrix, double penalty) {
    return refusal([&] { solve(world(), matrix, {.penalty = penalty}); });
  };
  EXPECT_THAT(refused({2, 2, {1, 0.5, 0, 1}}, 0.1), HasSubstr("not symmetric"));
  EXPECT_THAT(refused({2, 2, {1, 0, 0, 0}}, 0.1), HasSubstr("g1 a variance of 0"));
  EXPECT_THAT(refused({2, 2, {1, missing, missing, 1}}, 0.1), HasSubstr("missing"));
  EXPECT_THAT(refused({2, 2, {1, 1, 1, 1}}, 0), HasSubstr("singular"));
}

TEST(SparseFactor, AgreesWithTheDenseInverse) {
  for (Index seed = 0; seed < 10; ++seed) {
    const Matrix chance = random_matrix(40, 40, seed, -1, 1);
    Matrix matrix(40, 40);
    std::vector<Place> places;
    Vector values;
    for (Index a = 0; a < 40; ++a) {
      for (Index b = 0; b <= a; ++b) {
        if (a != b && std::abs(chance(a, b)) < 0.92) continue;
        places.push_back({a, b});
        matrix(a, b) = matrix(b, a) = values.emplace_back(a == b ? 8 : chance(a, b));
      }
    }
    SparseFactor factor(40, places);
    double log_determinant = 0;
    for (const double value : symmetric_spectrum(matrix).values) log_determinant += std::log(value);
    EXPECT_NEAR(factor.factor(values).value_or(missing), log_determinant, 1e-10);
    const Matrix expected = invert_semidefinite(matrix);
    const Vector found = factor.inverse();
    for (size_t k = 0; k < places.size(); ++k)
      EXPECT_NEAR(found[k], expected(places[k].row, places[k].column), 1e-12);
    values[0] = -1;
    EXPECT_FALSE(factor.factor(values));
  }
}

TEST(Precision, StaysPositiveDefiniteWhenEstimatesContradict) {
  const precision::Network network{
      {1, 4, 9}, {0.1, 0.4, 0.9}, {{0, 1, 0.95, 30}, {1, 2, 0.95, 30}, {0, 2, -0.95, -30}}};
  const precision::Result result = precision::from_network(world(), network);
  EXPECT_TRUE(result.converged);
  const Matrix found = dense(result.entries, 3);
  EXPECT_GT(symmetric_spectrum(found).values.back(), 0);
  const Matrix covariance =
      precision::covariance_of(world(), result.entries, 3).blocks.at(0).values;
  EXPECT_LT(distance(product(found, covariance), {3, 3, {1, 0, 0, 0, 1, 0, 0, 0, 1}}), 1e-8);
  EXPECT_NEAR(covariance(2, 2), 9, 1e-6);
}

Matrix lasso_on(const Grid& grid, const Matrix& given, bool refit) {
  const Index size = given.rows();
  SymmetricMatrix matrix(grid, size);
  for (Index c = 0; c < std::ssize(matrix.columns()); ++c) {
    for (Index r = 0; r < std::ssize(matrix.rows()); ++r)
      matrix.local()(c, r) = given(matrix.rows()[r], matrix.columns()[c]);
  }
  const precision::Piece piece =
      precision::graphical_lasso(matrix, Vector(size, 1.0), Vector(size, std::sqrt(0.2)), {refit});
  EXPECT_TRUE(piece.converged);
  Matrix found(size, size);
  for (const auto& entry : piece.entries) found(entry.place.row, entry.place.column) = entry.value;
  return found;
}

TEST(PrecisionOnRanks, EveryProcessGridGivesTheOneRankAnswer) {
  const Matrix given = indefinite(37);
  for (int rows = 1; rows <= world().ranks(); ++rows) {
    if (world().ranks() % rows != 0) continue;
    for (const bool refit : {false, true}) {
      EXPECT_LT(distance(lasso_on(Grid(world(), rows, 8), given, refit),
                         lasso_on(Grid(alone()), given, refit)),
                1e-8);
    }
  }
}

TEST(PrecisionOnRanks, AComponentTooLargeForOneRankIsSpread) {
  const Context tight = world().with({1, 10'000, world().resources().scratch});
  const Index expected = world().ranks() > 1 ? 1 : 0;
  const Matrix covariance = chain(150, 500);
  const precision::Result spread = solve(tight, covariance, {.penalty = 0.2});
  EXPECT_EQ(spread.shared_components, expected);
  EXPECT_LT(distance(dense(spread.entries, 150),
                     dense(solve(alone(), covariance, {.penalty = 0.2}).entries, 150)),
            1e-8);

  precision::Network network{Vector(153, 2.0), Vector(153, 0.1), {{151, 152, 0.5, 9}}};
  for (Index g = 0; g + 2 < 150; ++g)
    network.links.insert(network.links.end(), {{g, g + 1, 0.6, 12}, {g, g + 2, 0.36, 7}});
  const precision::Result linked = precision::from_network(tight, network);
  EXPECT_EQ(linked.shared_components, expected);
  EXPECT_LT(distance(dense(linked.entries, 153),
                     dense(precision::from_network(alone(), network).entries, 153)),
            1e-8);
}

}  // namespace
}  // namespace decant::test
