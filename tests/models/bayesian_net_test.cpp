#include "credence/models/bayesian_net/variational.h"
#include "credence/tests/support.h"
#include "credence/training/trainer.h"

namespace credence::test {
namespace {

/// z ~ N(0, 1) and x ~ N(z, 1).
void noisy_copy(BayesianNet& bn) { bn.normal("x", bn.normal("z", f64(0), stddev(1.0)), stddev(1.0)); }

Model prior_as_posterior(std::int64_t samples) {
  return [=](BayesianNet& bn) { bn.normal("z", f64(0), stddev(1.0), {.n_samples = samples}); };
}

TEST(BayesianNet, SamplesAndScoresWithOneFunction) {
  Rng rng(0);
  const auto model = [](BayesianNet& bn) {
    const Tensor w = bn.normal("w", at::zeros({2, 3, 4}), stddev(1.0), {.group_ndims = 1, .n_samples = 5});
    bn.bernoulli("y", logits(w.sum(-1)), {.scale = 3});
  };
  EXPECT_EQ(observe(model, {}, rng).log_joint().sizes().vec(), (Shape{5, 2, 3}));
  const BayesianNet net = observe(model, {{"w", at::zeros({2, 3, 4})}, {"y", at::ones({2, 3})}}, rng);
  EXPECT_TRUE(close(net.log_prob("w"), at::full({2, 3}, -3.675754)));
  EXPECT_TRUE(close(net.log_joint(), at::full({2, 3}, -3.675754 - 3 * std::log(2))));
}

TEST(BayesianNet, EvaluationKeepsSampling) {
  Rng rng(0);
  const at::NoGradGuard no_grad;
  const Elbo bound = elbo(noisy_copy, {{"x", f64(0)}}, prior_as_posterior(400'000), rng);
  EXPECT_NEAR(number(bound.sgvb()), 1.418939, 0.004);
  EXPECT_NEAR(number(-bound.importance_weighted()), 1.265512, 0.002);
}

TEST(BayesianNet, MinibatchesLeaveThePosteriorUnchanged) {
  for (const std::int64_t batch_size : {10, 32, 100}) {
    torch::nn::Module q;
    const Tensor mean = q.register_parameter("mean", at::zeros({}));
    const Tensor log_std = q.register_parameter("log_std", at::full({}, -1.0));
    const auto loss = [&](const Batch& batch, Rng& rng) {
      const std::int64_t rows = batch[0].size(0);
      const auto model = [&](BayesianNet& bn) {
        const Tensor m = bn.normal("m", at::zeros({}), stddev(1.0));
        bn.normal("y", m.unsqueeze(1).expand({-1, rows}), stddev(1.0),
                  {.group_ndims = 1, .scale = 100.0 / static_cast<double>(rows)});
      };
      const auto posterior = [&](BayesianNet& bn) {
        bn.normal("m", mean, log_stddev(log_std), {.n_samples = 64});
      };
      return elbo(model, {{"y", batch[0]}}, posterior, rng).sgvb();
    };
    const TrainOptions options{.epochs = 6 * batch_size,
                               .batch_size = batch_size,
                               .learning_rate = 0.05,
                               .schedule = Schedule::cosine,
                               .validation = 0};
    Trainer(q, loss, options).fit({at::ones({100})});
    EXPECT_NEAR(number(mean), 0.990099, 0.004);
    EXPECT_NEAR(number(log_std.exp()), 0.099504, 0.003);
  }
}

TEST(BayesianNet, NamesEachMistake) {
  Rng rng(0);
  const Observations x{{"x", f64(0)}};
  const auto refused = [&](const Model& model, const Observations& observed, const Model& posterior) {
    return refusal([&] { return elbo(model, observed, posterior, rng).sgvb(); });
  };
  EXPECT_THAT(refused(noisy_copy, {{"X", f64(0)}}, prior_as_posterior(2)), HasSubstr("no node 'X'"));
  EXPECT_THAT(refused(noisy_copy, {}, prior_as_posterior(2)), HasSubstr("'x' has no posterior"));
  EXPECT_THAT(refused(noisy_copy, x, [](BayesianNet& bn) { bn.bernoulli("z", logits(f64(0))); }),
              HasSubstr("'z' is not"));
  const auto ungrouped = [](BayesianNet& bn) { bn.normal("z", f64({0, 0}), stddev(1.0), {.n_samples = 2}); };
  const auto grouped = [](BayesianNet& bn) { bn.normal("z", f64({0, 0}), stddev(1.0), {.group_ndims = 1}); };
  EXPECT_THAT(refused(grouped, {}, ungrouped), HasSubstr("[2], but the posterior's has [2, 2]"));
  EXPECT_THAT(refusal([&] { return observe([&](BayesianNet& bn) { grouped(bn), grouped(bn); }, {}, rng); }),
              HasSubstr("two nodes"));
  EXPECT_THAT(refusal([&] { return observe(grouped, {{"z", f64({1, 2, 3})}}, rng).log_joint(); }),
              HasSubstr("node 'z'"));
}

}  // namespace
}  // namespace credence::test
