// Values from closed forms and SciPy, on inputs where libraries of this kind have gone wrong.

#include "credence/models/distributions/gaussian_mixture.h"
#include "credence/models/distributions/independent.h"
#include "credence/tests/support.h"

namespace credence::test {
namespace {

Mixture<Normal> mixture_of(const Tensor& logit, const Tensor& mean, const Tensor& std) {
  return {Categorical{logits(logit)}, Normal{mean, stddev(std)}};
}

TEST(Distributions, DensitiesStayInLogSpaceInFloat32) {
  const auto f32 = [](std::initializer_list<double> values) { return at::tensor(values).to(at::kFloat); };
  EXPECT_TRUE(
      close(mixture_of(f32({0, 0}), f32({0, 1}), f32({1, 1})).log_prob(f32({20})), f64({-182.112086})));
  EXPECT_TRUE(
      close(mixture_of(f32({0, 0}), f32({0, 0}), f32({0.4, 0.1})).log_prob(f32({6})), f64({-113.195795})));
  const MultivariateNormal wide{at::zeros({1, 31}), stddev(1.0)};
  EXPECT_TRUE(
      close(Mixture{Categorical{logits(f32({0}))}, wide}.log_prob(at::full({31}, 3.0)), f64(-167.987095)));
  EXPECT_TRUE(close(Bernoulli{logits(f32({30}))}.log_prob(f32({0})), f64({-30})));
}

TEST(Distributions, ComponentOfZeroWeightLeavesTheGradientFinite) {
  const Tensor logit = f64({-200, 0, 0}).to(at::kFloat).requires_grad_();
  const Tensor log_prob = mixture_of(logit, at::arange(3.0), at::ones({3})).log_prob(at::full({}, 0.3));
  log_prob.backward();
  EXPECT_TRUE(close(log_prob, f64(-1.593803)));
  EXPECT_TRUE(close(logit.grad(), f64({0.0, 0.268525, -0.268525})));
}

TEST(Distributions, ScaleIsAStandardDeviation) {
  Rng rng(0);
  const auto narrow = mixture_of(f64({0}), f64({0}), f64({0.1}));
  EXPECT_NEAR(number(narrow.sample(rng, {100'000}).std()), 0.1, 0.001);
  EXPECT_TRUE(close(narrow.log_prob(f64(0)), f64(1.383647)));
  EXPECT_THAT(refusal([] { return stddev(-1.0); }), HasSubstr("positive"));
}

TEST(Distributions, CholeskyFactorIsNotTransposed) {
  Rng rng(0);
  const auto normal = MultivariateNormal::from_scale_tril(f64({0, 0}), f64({{1, 0}, {2, 1}}));
  EXPECT_TRUE(close(normal.sample(rng, {100'000}).t().cov(), f64({{1, 2}, {2, 5}}), 0.015));
  EXPECT_TRUE(close(normal.covariance(), f64({{1, 2}, {2, 5}})));
  EXPECT_TRUE(close(normal.precision(), f64({{5, -2}, {-2, 1}})));
  EXPECT_TRUE(close(normal.log_prob(f64({1, -1})), f64(-5 - 2 * kHalfLog2Pi)));
}

TEST(Distributions, EventAxesAreSummedAndNoneMeansNone) {
  const Normal normal{at::zeros({2, 3, 4}), stddev(1.0)};
  EXPECT_TRUE(close(Independent{normal, 1}.log_prob(at::zeros({2, 3, 4})), at::full({2, 3}, -3.675754)));
  EXPECT_TRUE(
      close(Independent{normal, 0}.log_prob(at::zeros({2, 3, 4})), at::full({2, 3, 4}, -kHalfLog2Pi)));
  EXPECT_THAT(refusal([&] { return Independent{normal, 4}; }), HasSubstr("[2, 3, 4]"));
}

TEST(Distributions, VectorAgainstColumnIsRefusedWithBothShapes) {
  EXPECT_THAT(refusal([] { return Normal{f64({{1}, {2}, {3}}), stddev(1.0)}.log_prob(f64({1, 2, 3})); }),
              HasSubstr("[3] and [3, 1]"));
  EXPECT_TRUE(close(Normal{at::ones({1, 1}), stddev(1.0)}.log_prob(at::ones({1})).sum(), f64(-kHalfLog2Pi)));
}

TEST(Distributions, DrawsCarryGradientsToMeanAndScale) {
  Rng rng(0);
  const Tensor mean = f64(2).requires_grad_();
  const Tensor std = f64(1).requires_grad_();
  Normal{mean, stddev(std)}.sample(rng, {400'000}).square().mean().backward();
  EXPECT_NEAR(number(mean.grad()), 4, 0.02);
  EXPECT_NEAR(number(std.grad()), 2, 0.03);
}

TEST(Distributions, KlIsSummedOverWeights) {
  const Normal q{at::ones({6}), stddev(0.5)};
  EXPECT_TRUE(close(kl_divergence(q, Normal{at::zeros({6}), stddev(1.0)}).sum(), f64(4.908883)));
}

TEST(Distributions, MixtureSpreadIncludesDisagreement) {
  const auto predictive = mixture_of(f64({0, 0}), f64({0, 3}), f64({1, 1}));
  EXPECT_TRUE(close(predictive.variance().sqrt(), f64(1.802776)));
  EXPECT_TRUE(close(predictive.log_prob(f64(0)), f64(-1.601038)));
  EXPECT_TRUE(close(predictive.responsibilities(f64(0)), f64({4.5, 0.0}).softmax(0)));
}

TEST(Distributions, IntervalsScorePointsCellsAndTails) {
  const double inf = INFINITY;
  const Tensor mean = at::ones({7}, at::kDouble).requires_grad_();
  const Tensor score = Normal{mean, stddev(2.0)}.log_prob_between(
      f64({3.0, 3.0, 0.0, 81.0, 81.0, -inf, -inf}), f64({3.0, 3.000001, 4.0, 82.0, inf, -3.0, 1.0}));
  EXPECT_TRUE(
      close(score, f64({-2.112086, -2.112086, -1.856850, -804.608442, -804.608442, -3.783184, -0.693147})));
  score.sum().backward();
  EXPECT_TRUE(close(mean.grad(),
                    f64({0.500000, 0.500000, 0.178136, 20.012484, 20.012484, -1.186608, -0.398942}), 1e-4));
}

TEST(Distributions, CorrelatedBoxMatchesSciPy) {
  const double inf = INFINITY;
  const auto normal = MultivariateNormal::from_covariance(f64({0, 1}), f64({{1.0, 1.2}, {1.2, 4.0}}));
  const Tensor score = normal.log_prob_between(f64({{-0.5, 0.0}, {0.0, 1.0}, {0.3, 2.0}, {1.0, 2.0}}),
                                               f64({{0.5, 2.0}, {inf, inf}, {0.3, 2.0}, {inf, 2.0}}));
  EXPECT_TRUE(close(score, f64({-2.431993, -1.042942, -2.432881, -3.393684}), 2e-3));
}

TEST(Distributions, ClampedMomentsMatchDraws) {
  Rng rng(0);
  const Normal normal{f64({-1e5, -1.0, 0.3, 2.0, 40.0}), stddev(f64({0.01, 1.0, 0.5, 3.0, 1.0}))};
  const Tensor draws = normal.sample(rng, {200'000});
  for (const double upper : {1.0, 1e12}) {
    const Moments moments = normal.clamped_moments(f64(0), f64(upper));
    EXPECT_TRUE(close(moments.mean, draws.clamp(0, upper).mean(0), 0.01));
    EXPECT_TRUE(close(moments.variance, draws.clamp(0, upper).var(0), 0.01));
  }
}

// float32 runs on the kernels and float64 on tensors, so each of the next tests covers both.

TEST(MixtureSearch, QuantilesInvertTheCdf) {
  Rng rng(1);
  const Tensor p = randn(rng, {3, 301, 6});
  const auto exact = mixture_of(2 * p[0], 3 * p[1], (1.5 * p[2]).exp());
  const Tensor levels = f64({1e-6, 0.05, 0.5, 0.77, 1 - 1e-6});
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    const auto mixture = mixture_of(2 * p[0].to(dtype), 3 * p[1].to(dtype), (1.5 * p[2]).exp().to(dtype));
    const Tensor reached = exact.cdf(quantile(mixture, levels).t().to(at::kDouble));
    EXPECT_TRUE(close(reached.logit(), levels.logit().unsqueeze(1).expand({5, 301}), 2e-4));
  }
  EXPECT_THAT(refusal([&] { return quantile(exact, f64({1})); }), HasSubstr("strictly between"));
}

TEST(MixtureSearch, ComponentsUnderOnePeakAreOneMode) {
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    const Modes found = modes({Categorical{logits(f64({0.4, 0.3, 0.3}).log().to(dtype))},
                               MultivariateNormal{f64({{-9.0}, {1.5}, {2.5}}).to(dtype), stddev(1.0)}});
    EXPECT_TRUE(close(found.weight, f64({0.6, 0.4, 0.0})));
    EXPECT_TRUE(close(found.location.slice(0, 0, 2), f64({{2}, {-9}}), 1e-5));
    EXPECT_TRUE(std::isnan(number(found.location[2])));
  }
}

TEST(MixtureSearch, TopModeIsAStationaryPointAndBothPathsAgree) {
  Rng rng(2);
  const Tensor p = randn(rng, {50, 4, 3, 6});
  for (const bool full : {false, true}) {
    const auto make = [&](const Tensor& q) -> GaussianMixture {
      return {
          Categorical{logits(q.select(-1, 0).select(-1, 0))},
          {1.5 * q.select(-1, 1), log_stddev(0.3 * q.select(-1, 2)), full ? 0.5 * q.slice(-1, 3) : Tensor{}}};
    };
    const Modes exact = modes(make(p));
    const Modes fused = modes(make(p.to(at::kFloat)));
    EXPECT_TRUE(close(fused.weight, exact.weight, 1e-5));
    EXPECT_TRUE(close(fused.location.nan_to_num(), exact.location.nan_to_num(), 1e-4));
    const Tensor top = exact.location.select(1, 0).clone().requires_grad_();
    make(p).log_prob(top).sum().backward();
    EXPECT_TRUE(close(top.grad(), at::zeros({50, 3}), 1e-4));
  }
}

}  // namespace
}  // namespace credence::test
