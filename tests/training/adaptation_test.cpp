// The warm-up, and runs that go wrong or are stopped.

#include "credence/models/distributions/all.h"
#include "credence/tests/support.h"
#include "credence/training/inference/inference.h"
#include "credence/training/samplers/matrix.h"
#include "credence/training/samplers/metric.h"

namespace credence::test {
namespace {

TEST(Eigensystem, RebuildsItsMatrix) {
  Rng rng(0);
  for (const std::int64_t size : {1, 2, 7, 60}) {
    for (const std::int64_t rank : {1, 100}) {
      const Tensor root = randn(rng, {size, rank}), square = root.mm(root.t()) + at::eye(size, at::kDouble);
      samplers::Matrix matrix(size, size);
      matrix.cells = vector_of(square);
      const auto [values, vectors] = samplers::eigensystem(matrix);
      const Tensor rows = tensor_of(vectors.cells).view({size, size});
      EXPECT_TRUE(close(rows.mm(rows.t()), at::eye(size), 1e-10));
      EXPECT_TRUE(close((rows.t() * tensor_of(values)).mm(rows), square, 1e-10));
    }
  }
}

TEST(Metric, IsExactForANormalFromVisitsThatAreNotItsDraws) {
  Rng rng(0);
  const Tensor root = randn(rng, {6, 6}) * at::logspace(-2, 2, 6, 10, at::kDouble).unsqueeze(1),
               covariance = root.mm(root.t());
  std::vector<samplers::Visit> visits;
  for (const Tensor& x : (5 + rng.uniform_like(randn(rng, {30, 6})).pow(3).mm(root.t())).unbind())
    visits.push_back({vector_of(x), vector_of(-covariance.inverse().mv(x))});
  const samplers::Metric metric = estimate_metric(visits, {Vector(6, 1)}, /*keeps_all=*/true);
  Vector stretch = vector_of(at::eye(6)), room;
  for (std::size_t row = 0; row < 6; ++row) metric.stretch(std::span(stretch).subspan(6 * row, 6), room);
  const Tensor found =
      at::linalg_solve(root, tensor_of(metric.scales).unsqueeze(1) * tensor_of(stretch).view({6, 6}));
  EXPECT_TRUE(close(found.mm(found.t()), at::eye(6), 0.02));
}

TEST(Warmup, FindsARidgeAmongManyNumbersByItself) {
  // The sum of 300 standard normals is known to within 0.01, so a diagonal metric needs a thousand steps a
  // draw.
  const auto model = [](BayesianNet& bn) {
    bn.normal("sum", bn.normal("x", at::zeros({300}, at::kDouble), stddev(1.0)).sum(), stddev(0.01));
  };
  const Posterior posterior = sample_posterior({model, {{"sum", f64(0)}}}, {.chains = 2});
  EXPECT_NEAR(number(posterior["x"].sum(1).std()), 0.01, 0.001);
  EXPECT_NEAR(number(posterior["x"].var(0, true).mean()), 1, 0.03);
  EXPECT_LT(posterior.draws.chains[0].gradients, 60 * 1400);
}

TEST(Warmup, RescuesChainsFromAModeOfNoWeight) {
  const auto model = [](BayesianNet& bn) {
    bn.stochastic("x", Mixture{Categorical{logits(f64({-60, 0}))}, Normal{f64({-1, 1}), stddev(0.01)}});
  };
  const Posterior posterior = sample_posterior({model, {}}, {.chains = 60, .draws = 100});
  EXPECT_GT(posterior.diagnostics.restarts, 0);
  EXPECT_GT(number(posterior["x"].min()), 0.9);
}

TEST(Warmup, SurvivesAMovingAverageThatExplodesAtMostStarts) {
  Rng rng(0);
  const Tensor noise = randn(rng, {201}), y = noise.slice(0, 1) + 0.5 * noise.slice(0, 0, -1);
  const auto model = [&](BayesianNet& bn) {
    const Tensor theta = bn.normal("theta", f64(0), stddev(2.0));
    std::vector<Tensor> means{f64(0)};
    for (int t = 1; t < 200; ++t) means.push_back(theta * (y[t - 1] - means.back()));
    bn.normal("y", at::stack(means), stddev(bn.stochastic("sigma", HalfCauchy{2.5})));
  };
  const Problem problem(model, {{"y", y}});
  for (std::uint64_t seed = 0; seed < 20; ++seed)
    EXPECT_NEAR(number(sample_posterior(problem, {.draws = 50, .seed = seed})["theta"].mean()), 0.5, 0.15)
        << seed;
}

TEST(Mcmc, FindsTheEightSchoolsPosteriorFromItsCentredForm) {
  const auto model = [](BayesianNet& bn) {
    const Tensor mu = bn.normal("mu", f64(0), stddev(5.0)), tau = bn.stochastic("tau", HalfCauchy{5});
    bn.normal("y", bn.normal("theta", mu.expand({8}), stddev(tau)),
              stddev(f64({15, 10, 16, 11, 9, 11, 10, 18})));
  };
  const Problem problem(model, {{"y", f64({28, 8, -3, 7, -1, 1, 18, 12})}});
  const Posterior posterior = sample_posterior(problem, {.start = problem.start_at({{"theta", f64(1)}})});
  // These are posteriordb's. The centred form alone misses the smallest scales.
  EXPECT_NEAR(number(posterior["tau"].mean()), 3.60, 0.25);
  EXPECT_NEAR(number(posterior["theta"].select(1, 0).mean()), 6.15, 0.3);
  EXPECT_LT(number(posterior["tau"].quantile(0.02)), 0.2);
}

void positive_pair(BayesianNet& bn) {
  bn.stochastic("pair", Ordered{Gamma{f64({2, 2}), rate(1)}});
  bn.normal("other", f64(0), stddev(1.0));
}

TEST(Mcmc, StartsAtNamedValuesInTheModelsUnits) {
  const Problem problem(positive_pair, {});
  const Vector start = problem.start_at({{"pair", f64({1, 3})}});
  EXPECT_THAT(start, ::testing::ElementsAre(0, ::testing::DoubleEq(M_LN2), ::testing::IsNan()));
  EXPECT_THAT(refusal([&] { return problem.start_at({{"pair", f64({3, 1})}}); }), HasSubstr("node 'pair'"));
  EXPECT_THAT(refusal([&] { return problem.start_at({{"pear", f64(1)}}); }), HasSubstr("no latent 'pear'"));
  const auto far = [](BayesianNet& bn) {
    bn.stochastic("y", Uniform{0, bn.stochastic("top", Exponential{rate(0.01)})});
  };
  const Problem narrow(far, {{"y", f64(500)}});
  EXPECT_THAT(refusal([&] { return sample_posterior(narrow); }), HasSubstr("node 'y' is not"));
  EXPECT_GT(
      number(sample_posterior(narrow, {.draws = 50, .start = narrow.start_at({{"top", f64(600)}})})["top"]
                 .min()),
      500);
}

TEST(Mcmc, KeepsTheDrawsSoFarWhenItIsStopped) {
  const Problem problem(positive_pair, {});
  const auto until = [&](std::int64_t last) {
    return sample_posterior(
        problem, {.chains = 1, .on_step = [=](std::int64_t, std::int64_t step) { return step < last; }});
  };
  const Posterior some = until(700);
  EXPECT_TRUE(some.was_stopped);
  EXPECT_TRUE(some["pair"].equal(until(9999)["pair"].slice(0, 0, 300)));
  EXPECT_THAT(some.diagnostics.text(), HasSubstr("300 of its 1000 draws"));
  EXPECT_THROW(until(399), Interrupted);
}

TEST(Diagnostics, BfmiIsThatOfTheEnergysAutocorrelation) {
  samplers::Random random(0);
  Draws draws{{{"x", {}}}, {{}}};
  for (double energy = 0; draws.chains[0].values.size() < 50'000;) {
    draws.chains[0].values.push_back(random.normal());
    draws.chains[0].transitions.push_back({.energy = energy = 0.9 * energy + random.normal()});
  }
  const Diagnostics found = diagnose(draws);
  EXPECT_NEAR(found.least_bfmi, 2 * (1 - 0.9), 0.015);
  EXPECT_THAT(found.text(), HasSubstr("E-BFMI"));
}

TEST(Draws, AreWrittenInCmdStansOrder) {
  const Draws draws{{{"a", {}}, {"w", {2, 3}}}, {{{9, 11, 12, 13, 21, 22, 23}}}};
  EXPECT_THAT(draws.stan_csv(0),
              ::testing::EndsWith("a,w.1.1,w.2.1,w.1.2,w.2.2,w.1.3,w.2.3\n9,11,21,12,22,13,23\n"));
}

}  // namespace
}  // namespace credence::test
