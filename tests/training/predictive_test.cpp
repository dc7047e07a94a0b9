// Predictive draws and leave-one-out scores, for a normal mean whose every answer has a closed form.

#include "credence/training/inference/predictive.h"

#include "credence/models/distributions/all.h"
#include "credence/tests/models/references.h"

namespace credence::test {
namespace {

void unknown_mean(BayesianNet& bn) { bn.normal("y", bn.normal("mean", f64(0), stddev(1.0)), stddev(1.0)); }

TEST(PredictiveDraws, HaveTheObservationsShapeAndTheRightMoments) {
  const Problem problem(unknown_mean, {{"y", f64({1, 2, 3})}});
  const Tensor before = prior_predictive(problem, 4000).at("y");
  EXPECT_TRUE(close(before.t().cov(), at::eye(3) + 1, 0.07));
  const Observations after = posterior_predictive(problem, sample_posterior(problem));
  ASSERT_EQ(after.size(), 1);
  EXPECT_TRUE(close(after.at("y").mean(0), at::full({3}, 1.5), 0.03));
  EXPECT_TRUE(close(after.at("y").t().cov(), at::eye(3) + 0.25, 0.06));
}

TEST(PredictiveDraws, AreIndependentAlongAnAxisThatTheDistributionBroadcasts) {
  const auto model = [](BayesianNet& bn) { bn.normal("y", f64({{0}, {100}}), stddev(1.0)); };
  const Tensor y = prior_predictive({model, {{"y", at::zeros({2, 3})}}}, 2000).at("y");
  EXPECT_TRUE(averages(y, f64({{0}, {100}})));
  EXPECT_TRUE(close(y.flatten(1).t().cov(), at::eye(6), 0.1));
}

TEST(PredictiveDraws, NameTheNodeThatHasNone) {
  const auto flat = [](BayesianNet& bn) { bn.stochastic("level", Flat{f64(0)}); };
  EXPECT_THAT(refusal([&] { return prior_predictive({flat, {}}); }), HasSubstr("node 'level': a flat prior"));
  const auto wrong = [](BayesianNet& bn) {
    const Tensor mean = bn.normal("mean", f64(0), stddev(1.0));
    bn.normal("y", mean, stddev(-1.0));
  };
  EXPECT_THAT(refusal([&] { return Problem(wrong, {}); }), HasSubstr("after node 'mean'"));
}

TEST(Loo, MatchesRefittingWithoutEachObservation) {
  Rng rng(0);
  const Tensor y = 1 + randn(rng, {20});
  const Problem problem(unknown_mean, {{"y", y}});
  const Posterior posterior = sample_posterior(problem);
  EXPECT_TRUE(close(log_likelihood(problem, posterior).at("y"),
                    Normal{posterior["mean"].unsqueeze(1), stddev(1.0)}.log_prob(y.expand({4000, 20})),
                    1e-12));
  const Loo found = loo(problem, posterior);
  const Tensor exact = Normal{(y.sum() - y) / 20, stddev(std::sqrt(1 + 1.0 / 20))}.log_prob(y);
  EXPECT_TRUE(close(tensor_of(found.pointwise), exact, 0.015));
  EXPECT_NEAR(found.standard_error, number(exact.std()) * std::sqrt(20), 0.1);
  EXPECT_NEAR(found.parameters, number(y.var()) * 20 / 21, 0.2);
  EXPECT_THAT(found.warnings, ::testing::IsEmpty());

  const Problem outlying(unknown_mean, {{"y", f64({0, 30})}});
  EXPECT_THAT(loo(outlying, sample_posterior(outlying)).warnings.at(0), HasSubstr("Pareto k over 0.7"));
}

TEST(AddedTerms, AndFlatPriorsGiveThePosteriorThatTheyDefine) {
  const auto model = [](BayesianNet& bn) {
    const Tensor low = bn.stochastic("low", Flat{f64(0), {.lower = 0}});
    bn.factor("decay", -bn.stochastic("high", Flat{f64(0), {.lower = low}}));
  };
  // The gaps are independent and exponential.
  const Posterior posterior = sample_posterior({model, {}}, {.draws = 4000});
  EXPECT_NEAR(number(posterior["low"].mean()), 1, 0.05);
  EXPECT_NEAR(number(posterior["high"].mean()), 2, 0.07);
}

}  // namespace
}  // namespace credence::test
