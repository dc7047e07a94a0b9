// Tails, and the distributions that restrict another, against SciPy and against their own definitions.

#include <torch/csrc/autograd/autograd.h>

#include "credence/models/distributions/all.h"
#include "credence/tests/models/references.h"

namespace credence::test {
namespace {

void expect_tails(const std::string& name, const auto& distribution) {
  const nlohmann::json reference = reference_named("tails of " + name);
  const Tensor x = tensor_in(reference["values"]).requires_grad_();
  const auto [below, above] = log_tails(distribution, x);
  EXPECT_TRUE(close(below, tensor_in(reference["below"]))) << name;
  EXPECT_TRUE(close(above, tensor_in(reference["above"]))) << name;
  if (support_of(distribution).kind == Support::Kind::discrete) return;
  const Tensor slope = torch::autograd::grad({below.exp().sum()}, {x})[0];
  EXPECT_TRUE(close(slope, distribution.log_prob(x).exp(), 1e-4)) << name;
}

TEST(Tails, HaveTheReferenceValuesAndTheDensityAsTheirSlope) {
  expect_tails("Normal", Normal{f64(1), stddev(2.0)});
  expect_tails("LogNormal", LogNormal{1, stddev(2.0)});
  expect_tails("Exponential", Exponential{rate(2)});
  expect_tails("Laplace", Laplace{1, 2});
  expect_tails("Cauchy", Cauchy{1, 2});
  expect_tails("StudentT", StudentT{2.5, 1, 2});
  expect_tails("StudentT1000", StudentT{1000, 1, 2});
  expect_tails("Gamma", Gamma{0.3, rate(2)});
  expect_tails("Gamma1000", Gamma{1000, rate(2)});
  expect_tails("Beta", Beta{0.8, 1000});
  expect_tails("Beta1000", Beta{1000, 1000});
  expect_tails("Poisson", Poisson{rate(3)});
  expect_tails("Binomial", Binomial{1000, logits(f64(0))});
  expect_tails("NegativeBinomial", NegativeBinomial{rate(100), 1.5});
}

TEST(Truncated, IntegratesToOneAndDrawsWithItsMean) {
  Rng rng(0);
  const auto check = [&](const auto& distribution, const Tensor& grid, double step) {
    const Tensor mass = distribution.log_prob(grid).exp() * step;
    EXPECT_NEAR(number(mass.sum()), 1, 1e-4);
    EXPECT_TRUE(averages(distribution.sample(rng, {500}), mass.dot(grid)));
  };
  const Tensor line = (at::arange(-20'000, 20'000, at::kDouble) + 0.5) * 1e-3,
               counts = at::arange(200, at::kDouble);
  check(Truncated{Normal{f64(0), stddev(1.0)}, {.lower = 10}}, line, 1e-3);
  check(Truncated{Normal{f64(0), stddev(1.0)}, {-12, -11}}, line, 1e-3);
  check(Truncated{StudentT{3, 0, 1}, {f64(-1), 4}}, line, 1e-3);
  check(Truncated{Gamma{2, rate(1)}, {.upper = 1}}, line, 1e-3);
  check(Truncated{Poisson{rate(2)}, {.lower = 1}}, counts, 1);
  check(Truncated{NegativeBinomial{rate(5), 2}, {3, 7}}, counts, 1);
  EXPECT_THAT(refusal([] { return Truncated{Laplace{0, 1}, {2, 1}}.support(); }), HasSubstr("not below"));
}

TEST(Censored, ScoresBoundsByTheirTails) {
  const Censored times{Exponential{rate(2)}, {.above = f64({0, 1, 0}), .below = f64({0, 0, 1})}};
  EXPECT_TRUE(close(times.log_prob(f64({1, 1, 1})), f64({M_LN2 - 2, -2.0, std::log(1 - std::exp(-2))})));
}

TEST(Ordered, DrawsAreThoseOfTheBaseThatIncrease) {
  Rng rng(0);
  const Ordered alike{Normal{f64({0, 0}), stddev(1.0)}};
  EXPECT_TRUE(averages(alike.sample(rng, {5000}), f64({-1, 1}) / std::sqrt(M_PI)));
  EXPECT_TRUE(close(alike.log_prob(f64({0, 0})), f64(-std::log(M_PI))));
  EXPECT_EQ(number(alike.log_prob(f64({1, 0}))), -HUGE_VAL);
  // The gap is normal with mean -1 and variance 2, given that it is positive.
  const Tensor gaps = Ordered{Normal{f64({1, 0}), stddev(1.0)}}.sample(rng, {5000}).diff().squeeze(1);
  EXPECT_TRUE(averages(gaps, f64(-1 + std::exp(-0.25) / std::sqrt(M_PI) / (0.5 * std::erfc(0.5)))));
}

TEST(LkjCholesky, IsNormalizedAndItsCorrelationsAreBeta) {
  Rng rng(0);
  const LkjCholesky lkj{4, 2.5};
  const Tensor roots = lkj.sample(rng, {20'000}), correlations = roots.bmm(roots.mT());
  // Each is beta on -1 to 1, with both shapes equal to shape - 1 + size / 2.
  EXPECT_TRUE(averages(correlations.square(), at::eye(4, at::kDouble) * 7 / 8 + 1.0 / 8));
  const Normal proposal{at::zeros({6}, at::kDouble), stddev(0.6)};
  const Tensor free = proposal.sample(rng, {50'000});
  const auto [value, log_det] = LkjCholesky::support().constrain(free);
  EXPECT_TRUE(averages((lkj.log_prob(value) + (log_det - proposal.log_prob(free)).sum(1)).exp(), f64(1)));
}

TEST(OrderedLogistic, HasTheDifferencesOfSigmoidsAndDrawsByThem) {
  Rng rng(0);
  const OrderedLogistic ratings{f64(0.4), f64({-1.0, 0.5, 2.0})};
  const Tensor expected = (f64({-99.0, -1.0, 0.5, 2.0, 99.0}) - 0.4).sigmoid().diff();
  EXPECT_TRUE(close(ratings.log_prob(at::arange(4)).exp(), expected, 1e-12));
  EXPECT_TRUE(averages(at::one_hot(ratings.sample(rng, {20'000}), 4).to(at::kDouble), expected));
  EXPECT_TRUE(close(OrderedLogistic{f64(800), f64({0, 1})}.log_prob(f64(0)), f64(-800)));
}

TEST(Support, UnconstrainUndoesConstrain) {
  using enum Support::Kind;
  Rng rng(0);
  const Tensor free = randn(rng, {2, 6});
  for (const Support::Kind kind : {real, positive, interval, simplex, log_simplex, above, below, ordered,
                                   positive_ordered, correlation_factor}) {
    const Support support{kind, f64(-1), f64(3)};
    const Tensor value = support.constrain(free).value;
    EXPECT_EQ(support.free_shape(value.sizes().vec()), (Shape{2, 6}));
    EXPECT_TRUE(support.contains(value, {}).all().item<bool>()) << static_cast<int>(kind);
    EXPECT_TRUE(close(support.unconstrain(value), free, 1e-9)) << static_cast<int>(kind);
  }
}

}  // namespace
}  // namespace credence::test
