// What holds for every distribution. Each case makes one with batch shape [2, 3] from parameters [2, 3, 4,
// 5].

#include <torch/csrc/autograd/autograd.h>

#include "credence/models/distributions/gaussian_mixture.h"
#include "credence/models/distributions/independent.h"
#include "credence/tests/support.h"

namespace credence::test {
namespace {

Tensor column(const Tensor& p, int i) { return p.select(-1, i); }
Tensor element(const Tensor& p, int i) { return p.select(-1, i).select(-1, 0); }

struct NormalCase {
  static auto make(const Tensor& p) { return Normal{element(p, 0), log_stddev(element(p, 1))}; }
};
struct BernoulliCase {
  static auto make(const Tensor& p) { return Bernoulli{logits(element(p, 0))}; }
};
struct CategoricalCase {
  static auto make(const Tensor& p) { return Categorical{logits(column(p, 0))}; }
};
struct IndependentCase {
  static auto make(const Tensor& p) { return Independent{Normal{p, log_stddev(p.flip(-1))}, 2}; }
};
struct MultivariateCase {
  static auto make(const Tensor& p) {
    return MultivariateNormal{column(p, 0), log_stddev(column(p, 4)), p.slice(-1, 0, 4)};
  }
};
struct MixtureCase {
  static auto make(const Tensor& p) {
    return Mixture{Categorical{logits(column(p, 0))}, Normal{3 * column(p, 1), log_stddev(column(p, 2))}};
  }
};
struct VectorMixtureCase {
  static auto make(const Tensor& p) {
    const Tensor regression = at::stack({p.slice(-1, 0, 2), p.slice(-1, 2, 4)}, -1);
    return Mixture{Categorical{logits(column(p, 0))},
                   MultivariateNormal{3 * p.slice(-1, 1, 3), log_stddev(p.slice(-1, 3, 5)), regression}};
  }
};

template <class Case>
class DistributionContract : public ::testing::Test {
 protected:
  static constexpr std::int64_t kDraws = 40'000;
  Rng rng{7};
  Tensor parameters = (0.4 * randn(rng, {2, 3, 4, 5})).requires_grad_();
  Distribution auto make() const { return Case::make(parameters); }
};

using Cases = ::testing::Types<NormalCase, BernoulliCase, CategoricalCase, IndependentCase, MultivariateCase,
                               MixtureCase, VectorMixtureCase>;
TYPED_TEST_SUITE(DistributionContract, Cases, );

TYPED_TEST(DistributionContract, FollowsTheShapeLawOnEveryDeviceAndDtype) {
  for (const at::Device device : devices()) {
    for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
      const auto distribution = TypeParam::make(this->parameters.to(device, dtype));
      EXPECT_EQ(distribution.batch_shape(), (Shape{2, 3}));
      Shape expected{7, 6, 2, 3};
      for (const std::int64_t size : distribution.event_shape()) expected.push_back(size);
      const Tensor draws = distribution.sample(this->rng, {7, 6});
      EXPECT_EQ(draws.sizes().vec(), expected);
      const Tensor log_prob = distribution.log_prob(draws);
      EXPECT_EQ(log_prob.sizes().vec(), (Shape{7, 6, 2, 3}));
      EXPECT_EQ(log_prob.scalar_type(), dtype);
      EXPECT_TRUE(close(distribution.log_prob(draws[4][5]), log_prob[4][5], 1e-5));
      EXPECT_TRUE(close(log_prob, this->make().log_prob(draws.cpu()), 1e-4));
    }
  }
}

TYPED_TEST(DistributionContract, DrawsHaveItsMomentsAndEntropy) {
  const auto distribution = this->make();
  const Tensor draws = distribution.sample(this->rng, {this->kDraws});
  EXPECT_TRUE(close(draws.to(at::kDouble).mean(0), distribution.mean(), 0.05));
  EXPECT_TRUE(close(draws.to(at::kDouble).var(0), distribution.variance(), 0.04));
  if constexpr (requires { distribution.entropy(); }) {
    EXPECT_TRUE(close(-distribution.log_prob(draws).mean(0), distribution.entropy(), 0.015));
  }
}

// The mean gradient of the log density vanishes only if it is normalized and the draws follow it.
TYPED_TEST(DistributionContract, ScoreHasMeanZero) {
  const auto distribution = this->make();
  const Tensor log_prob = distribution.log_prob(distribution.sample(this->rng, {this->kDraws}).detach());
  const Tensor score = torch::autograd::grad({log_prob.mean(0).sum()}, {this->parameters})[0];
  EXPECT_TRUE(close(score, at::zeros_like(score), 0.07));
}

TYPED_TEST(DistributionContract, OneSeedGivesTheSameDrawsAndTheNextOnesDiffer) {
  Rng first(1);
  Rng second(1);
  Rng high_bits(1 + (1ULL << 40U));
  const Tensor draws = this->make().sample(first, {50});
  EXPECT_TRUE(draws.equal(this->make().sample(second, {50})));
  EXPECT_FALSE(draws.equal(this->make().sample(first, {50})));
  EXPECT_FALSE(draws.equal(this->make().sample(high_bits, {50})));
}

TYPED_TEST(DistributionContract, RefusesAValueThatWouldPairEveryRowWithEveryOther) {
  const auto distribution = this->make();
  const Tensor crossed =
      distribution.sample(this->rng).unsqueeze(2).select(0, 0).unsqueeze(1);  // [3, 1, 1, ...]
  EXPECT_THAT(refusal([&] { return distribution.log_prob(crossed); }), HasSubstr("[3, 1, 1"));
}

TYPED_TEST(DistributionContract, ReparameterizedDrawsCarryTheMeansGradient) {
  const auto distribution = this->make();
  if constexpr (decltype(distribution)::kReparameterized) {
    const Tensor total = distribution.sample(this->rng, {this->kDraws}).mean(0).sum();
    EXPECT_TRUE(close(torch::autograd::grad({total}, {this->parameters})[0],
                      torch::autograd::grad({this->make().mean().sum()}, {this->parameters})[0], 0.06));
  } else {
    EXPECT_TRUE(distribution.log_prob(distribution.sample(this->rng).detach()).requires_grad());
  }
}

}  // namespace
}  // namespace credence::test
