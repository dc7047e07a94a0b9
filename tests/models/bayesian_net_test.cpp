#include "credence/models/bayesian_net/latent_space.h"
#include "credence/models/bayesian_net/variational.h"
#include "credence/models/distributions/all.h"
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

TEST(BayesianNet, RefusesLabelsOneAndTwoWhereverItScores) {
  Rng rng(0);
  const Model model = [](BayesianNet& bn) { bn.bernoulli("y", logits(bn.normal("z", f64(0), stddev(1.0)))); };
  const Observations good{{"y", f64({0, 1})}}, bad{{"y", at::tensor({1, 2})}};
  const auto names_it = ::testing::AllOf(HasSubstr("node 'y'"), HasSubstr("it holds 2"));
  EXPECT_THAT(refusal([&] { return observe(model, bad, rng); }), names_it);
  EXPECT_THAT(refusal([&] { return elbo(model, bad, prior_as_posterior(2), rng); }), names_it);
  EXPECT_THAT(refusal([&] { return LatentSpace({model, bad}); }), names_it);
  const LatentSpace space({model, good});
  EXPECT_THAT(refusal([&] { return space.log_joint({model, bad}, f64({0})); }), names_it);
}

TEST(BayesianNet, KnowsTheEdgesOfEachSupport) {
  const auto check = [](const auto& distribution, const Tensor& inside, const std::vector<Tensor>& outside) {
    Rng rng(0);
    const Model model = [&](BayesianNet& bn) {
      bn.normal("z", f64(0), stddev(1.0));
      bn.stochastic("y", distribution);
    };
    EXPECT_NO_THROW(observe(model, {{"y", inside}}, rng)) << inside;
    for (const Tensor& value : outside)
      EXPECT_THAT(refusal([&] { return observe(model, {{"y", value}}, rng); }), HasSubstr("node 'y'"))
          << value;
  };
  const Logits even = logits(f64({0, 0, 0}));
  check(Bernoulli{even}, f64({0, 1, 1}) > 0, {f64(0.5), f64(-1)});
  check(Categorical{even}, f64({0, 2}), {f64(3), f64(-1), f64(0.5)});
  check(Poisson{rate(1)}, f64({0, 7}), {f64(-1), f64(1.5)});
  check(Binomial{f64({1, 2, 3}), even}, f64({1, 0, 3}), {f64(2)});
  check(OneHotCategorical{even}, f64({0, 1, 0}), {f64({1, 1, 0}), f64({2, -1, 0})});
  check(UnnormalizedMultinomial{even}, f64({0, 9, 2}), {f64({0, -1, 2})});
  check(Exponential{rate(1)}, f64(0), {f64(-1)});
  check(LogNormal{0, stddev(1.0)}, f64(1e-9), {f64(0)});
  check(Beta{2, 2}, f64(0.99), {f64(0), f64(1.5)});
  check(Uniform{0, 1}, f64({0, 1}), {f64(-0.1), f64(1.1)});
  check(Dirichlet{f64({1, 2})}, f64({0.3, 0.7}), {f64({0.3, 0.3}), f64({-0.5, 1.5})});
  check(Independent{Bernoulli{even}, 1}, f64({0, 1, 1}), {f64({0, 1, 2})});
  check(Transformed{Normal{f64(0), stddev(1.0)}, Sigmoid{}}, f64(0.2), {f64(1), f64(2)});
  check(Mixture{Categorical{even}, Binomial{f64({1, 2, 3}), even}}, f64({0, 3}), {f64(4)});
}

TEST(BayesianNet, AValuePastABoundThatFollowsALatentOnlyRulesOutTheLatent) {
  Rng rng(0);
  const Model model = [](BayesianNet& bn) {
    bn.stochastic("y", Uniform{0, bn.stochastic("top", Uniform{0, 1})});
    bn.stochastic("k", Binomial{bn.stochastic("n", Poisson{rate(1)}), logits(f64(0))});
  };
  const BayesianNet net = observe(model, {{"y", f64(2)}, {"k", f64(99)}}, rng);
  EXPECT_EQ(number(net.log_prob("y")), -HUGE_VAL);
  EXPECT_EQ(number(net.log_prob("k")), -HUGE_VAL);
  EXPECT_THAT(refusal([&] { return observe(model, {{"y", f64(-2)}}, rng); }), HasSubstr("node 'y'"));
}

TEST(BayesianNet, APosteriorMayRelaxADiscreteLatent) {
  Rng rng(0);
  const Model prior = [](BayesianNet& bn) { bn.bernoulli("z", logits(f64(0))); };
  const Model relaxed = [](BayesianNet& bn) { bn.stochastic("z", BinConcrete{0.5, logits(f64(0))}); };
  EXPECT_TRUE(std::isfinite(number(elbo(prior, {}, relaxed, rng).sgvb())));
}

}  // namespace
}  // namespace credence::test
