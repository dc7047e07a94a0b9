#include "credence/models/mdn.h"

#include "credence/tests/support.h"

namespace credence::test {
namespace {

/// An MDN without hidden layers, whose outputs are `outputs` for any input.
Mdn constant_mdn(MdnOptions options, const Tensor& outputs) {
  options.hidden = {};
  Mdn mdn(options, Rng(0));
  mdn->parameters()[0].detach().zero_();
  mdn->parameters()[1].detach().copy_(outputs);
  return mdn;
}

TEST(Mdn, IsotropicGradientsAreBishops) {
  Mdn mdn = constant_mdn({.targets = 2, .components = 2, .covariance = Covariance::isotropic},
                         f64({0.3, -0.2, /*means*/ 0.5, 1.0, -1.0, 0.2, /*log scales*/ 0.0, 0.0}));
  Rng rng(0);
  const Tensor t = f64({0.1, 0.7});
  mdn->loss({at::zeros({1, 1}), t.unsqueeze(0).to(at::kFloat)}, rng).mean().backward();

  const Tensor offset = f64({{0.5, 1.0}, {-1.0, 0.2}}) - t;
  const Tensor distance = offset.square().sum(1);
  const Tensor gamma = (f64({0.3, -0.2}) - 0.5 * distance).softmax(0);
  const Tensor expected = at::cat(
      {f64({0.3, -0.2}).softmax(0) - gamma, (gamma.unsqueeze(1) * offset).flatten(), gamma * (2 - distance)});
  EXPECT_TRUE(close(mdn->parameters()[1].grad(), expected));
}

TEST(Mdn, ExtremeScalesGiveAFiniteLossThatIsNotClamped) {
  Rng rng(0);
  for (const double raw : {-104.0, -60.0, -18.0, 60.0}) {
    for (const double target : {0.0, 1.0}) {
      Mdn mdn = constant_mdn({.components = 1}, f64({0.0, 0.0, raw}));
      const Batch row{at::zeros({1, 1}), at::full({1, 1}, target)};
      const Tensor loss = mdn->loss(row, rng).mean();
      loss.backward();
      const double log_std = raw / std::hypot(1, raw / kLogScaleBound);
      const double expected = 0.5 * target * std::exp(-2 * log_std) + log_std + kHalfLog2Pi;
      EXPECT_TRUE(close(loss, f64(expected), 1e-5));
      EXPECT_TRUE(mdn->parameters()[1].grad().isfinite().all().item<bool>());
    }
  }
}

TEST(Mdn, DensityIntegratesToOneForEveryCovariance) {
  const Tensor axis = at::linspace(-12, 12, 241);
  const Tensor grid = at::cartesian_prod({axis, axis});
  for (const Covariance covariance : {Covariance::isotropic, Covariance::diagonal, Covariance::full}) {
    Mdn mdn(MdnOptions{.inputs = 3, .targets = 2, .covariance = covariance}, Rng(1));
    const GaussianMixture mixture = mdn(at::full({3}, 2.0));
    const Tensor mass = mixture.log_prob(grid).exp().unsqueeze(1) * 0.01;
    EXPECT_TRUE(close(mass.sum(), f64(1), 1e-4));
    EXPECT_TRUE(close((mass * grid).sum(0), mixture.mean(), 1e-4));
    EXPECT_TRUE(close((mass * (grid - mixture.mean()).square()).sum(0), mixture.variance(), 1e-4));
    EXPECT_TRUE(close((mass * (grid < 0.05)).sum(0), marginals(mixture).cdf(at::full({2}, 0.05)), 1e-3));
  }
}

TEST(Mdn, FusedForwardMatchesAutogradsAndIgnoresTheBatch) {
  Rng rng(0);
  Mdn mdn(MdnOptions{.inputs = 21, .targets = 2, .hidden = {45, 19}}, rng);
  const Tensor x = randn(rng, {3, 211, 21}).to(at::kFloat);
  const Tensor expected = mdn(x).components().mean();
  const at::NoGradGuard no_grad;
  const Tensor fused = mdn(x).components().mean();
  EXPECT_TRUE(close(fused, expected));
  EXPECT_TRUE(mdn(x[2][100]).components().mean().equal(fused[2][100]));
}

TEST(Mdn, CapsWithCorrelatedTargetsLeaveTheFusedPath) {
  Mdn mdn(MdnOptions{.targets = 2}, Rng(0));
  const Batch capped{at::zeros({1, 1}), at::zeros({1, 2}), f64({{HUGE_VAL, 0.0}}).to(at::kFloat)};
  EXPECT_FALSE(mdn->plan(capped).has_value());
  Rng rng(0);
  mdn->loss(capped, rng).mean().backward();
  EXPECT_TRUE(mdn->parameters().back().grad().isfinite().all().item<bool>());
}

TEST(Mdn, RefusesWrongShapesAndSizes) {
  Rng rng(0);
  Mdn mdn(MdnOptions{}, rng);
  EXPECT_THAT(refusal([&] { return mdn->loss({at::zeros({3, 1}), at::zeros({3})}, rng); }),
              HasSubstr("[3, 1], but got [3]"));
  EXPECT_THAT(refusal([&] { return mdn(at::zeros({3, 2})); }), HasSubstr("[3, 2]"));
  EXPECT_THAT(refusal([&] { return Mdn(MdnOptions{.components = 0}, rng); }), HasSubstr("components"));
  EXPECT_THAT(refusal([&] { return Mdn(MdnOptions{.hidden = {900'000, 900'000}}, rng); }),
              HasSubstr("at most"));
}

}  // namespace
}  // namespace credence::test
