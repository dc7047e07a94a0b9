// The snippets of docs/library.md that work on tensors.

#include "credence/models/bayesian_net/variational.h"
#include "credence/models/mdn.h"
#include "credence/tests/support.h"
#include "credence/training/trainer.h"

namespace credence::test {
namespace {

TEST(Manual, MdnFromTensors) {
  Rng rng(0);
  const Tensor x = randn(rng, {2000, 4}).to(at::kFloat);
  const Tensor y = x.slice(1, 0, 2) + 0.3 * randn(rng, {2000, 2}).to(at::kFloat);

  Mdn mdn(MdnOptions{.inputs = 4, .targets = 2}, Rng(0));
  const TrainSummary trained = Trainer(*mdn, {.batch_size = 256}).fit({x, y});
  const GaussianMixture mixture = mdn(x);
  const Tensor log_density = mixture.log_prob(y);
  const Tensor interval = quantile(marginals(mixture), at::tensor({0.05, 0.95}));
  const Modes answers = modes(mixture);

  EXPECT_NEAR(number(log_density.mean()), -2 * (std::log(0.3) + 1.4189), 0.1);
  EXPECT_EQ(trained.outcome, Outcome::converged);
  EXPECT_NEAR(number(((y > interval.select(2, 0)) & (y < interval.select(2, 1))).to(at::kDouble).mean()), 0.9,
              0.03);
  EXPECT_LT(number((answers.location.select(1, 0) - x.slice(1, 0, 2)).abs().mean()), 0.1);
}

TEST(Manual, AModelOfYourOwn) {
  Rng source(0);
  const Tensor x = randn(source, {500, 4}).to(at::kFloat);
  const Tensor labels = Bernoulli{logits(x.select(1, 0))}.sample(source);

  torch::nn::Module q;
  const Tensor mean = q.register_parameter("mean", at::zeros({4}));
  const Tensor log_std = q.register_parameter("log_std", at::zeros({4}));
  const auto loss = [&](const Batch& batch, Rng& rng) {
    const double scale = static_cast<double>(x.size(0)) / static_cast<double>(batch[0].size(0));
    const auto prior_and_likelihood = [&](BayesianNet& bn) {
      const Tensor w = bn.normal("w", at::zeros_like(mean), stddev(1.0), {.group_ndims = 1});
      bn.bernoulli("y", logits(w.matmul(batch[0].t())), {.group_ndims = 1, .scale = scale});
    };
    const auto posterior = [&](BayesianNet& bn) {
      bn.normal("w", mean, log_stddev(log_std), {.group_ndims = 1, .n_samples = 8});
    };
    return elbo(prior_and_likelihood, {{"y", batch[1]}}, posterior, rng).sgvb();
  };
  Trainer(q, loss, {.epochs = 200, .learning_rate = 0.03, .schedule = Schedule::cosine, .validation = 0})
      .fit({x, labels});

  EXPECT_TRUE(close(mean, f64({1, 0, 0, 0}), 0.25));
  EXPECT_TRUE(close(log_std.exp(), at::full({4}, 0.11), 0.02));
}

}  // namespace
}  // namespace credence::test
