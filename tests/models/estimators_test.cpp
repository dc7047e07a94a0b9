// Each estimator's mean gradient against an exact one, and the flows that posteriors are made of.

#include <torch/csrc/autograd/autograd.h>

#include "credence/models/bayesian_net/variational.h"
#include "credence/models/bijectors/autoregressive.h"
#include "credence/models/bijectors/planar.h"
#include "credence/models/distributions/independent.h"
#include "credence/models/distributions/transformed.h"
#include "credence/tests/support.h"

namespace credence::test {
namespace {

constexpr std::int64_t kCopies = 200'000;

/// One latent z and x = 1.5 ~ N(gain z, 1), in many independent copies. The parameters are the gain, the
/// prior's location and the posterior's two. z is a coin, or else normal.
struct Small {
  explicit Small(bool is_coin) : coin(is_coin) {}

  Tensor latent(BayesianNet& bn, const Tensor& location, const Tensor& log_std,
                const NodeOptions& options) const {
    return coin ? bn.bernoulli("z", logits(location), options)
                : bn.normal("z", location, log_stddev(log_std), options);
  }

  [[nodiscard]] Model model(std::int64_t copies = kCopies) const {
    return [=, this](BayesianNet& bn) {
      bn.normal("x", p[0] * latent(bn, p[1].expand({copies}), 0 * p[1], {}), stddev(1.0));
    };
  }

  Elbo draw(std::optional<std::int64_t> samples, bool reparameterize = true) {
    const auto posterior = [=, this](BayesianNet& bn) {
      latent(bn, p[2].expand({kCopies}), p[3], {.n_samples = samples, .reparameterize = reparameterize});
    };
    return elbo(model(), {{"x", f64(1.5)}}, posterior, rng);
  }

  /// At every value of z, or on a fine grid: log p(x, z), log q(z), and the probability under q.
  [[nodiscard]] std::array<Tensor, 3> everywhere() const {
    const Tensor z = coin ? f64({0, 1}) : at::linspace(-6, 6, 121, at::kDouble);
    const auto log_prob = [&](const Tensor& location, const Tensor& log_std) {
      return coin ? Bernoulli{logits(location + 0 * log_std)}.log_prob(z)
                  : Normal{location, log_stddev(log_std)}.log_prob(z);
    };
    const Tensor log_q = log_prob(p[2], p[3]);
    return {log_prob(p[1], 0 * p[1]) + Normal{p[0] * z, stddev(1.0)}.log_prob(f64(1.5)), log_q,
            log_q.softmax(0)};
  }

  [[nodiscard]] Tensor exact_loss() const {
    const auto [log_p, log_q, mass] = everywhere();
    return -(mass * (log_p - log_q)).sum();
  }

  /// Of the importance-weighted bound with two draws.
  [[nodiscard]] Tensor exact_loss_of_pairs() const {
    const auto [log_p, log_q, mass] = everywhere();
    return M_LN2 - (at::outer(mass, mass) * at::logaddexp(log_p - log_q, (log_p - log_q).unsqueeze(1))).sum();
  }

  [[nodiscard]] ::testing::AssertionResult matches(const Tensor& loss, const Tensor& exact,
                                                   double tolerance = 0.01) const {
    const auto both = [&](const Tensor& of) {
      return at::cat({of.view({1}), torch::autograd::grad({of}, {p})[0]});
    };
    return close(both(loss), both(exact), tolerance);
  }

  bool coin;
  Tensor p = f64({1.3, 0.2, -0.4, -0.2}).requires_grad_();
  Rng rng{1};
};

TEST(Estimators, SgvbHasTheExactGradient) {
  Small small(false);
  EXPECT_TRUE(small.matches(small.draw({}).sgvb(), small.exact_loss()));
}

TEST(Estimators, ReinforceHasTheExactGradientWithAnyBaseline) {
  for (const bool coin : {true, false}) {
    Small small(coin);
    MovingBaseline moving;
    EXPECT_TRUE(small.matches(small.draw(4, false).reinforce(), small.exact_loss()));
    EXPECT_TRUE(small.matches(small.draw({}, false).reinforce(moving), small.exact_loss(), 0.03));
    EXPECT_TRUE(small.matches(small.draw({}, false).reinforce(moving), small.exact_loss(), 0.02));
    const Tensor learned = f64(-1).requires_grad_();
    const Tensor loss = small.draw({}, false).reinforce(learned);
    EXPECT_TRUE(
        close(torch::autograd::grad({loss}, {learned}, {}, true)[0], learned + small.exact_loss(), 0.01));
    EXPECT_TRUE(small.matches(loss, small.exact_loss(), 0.02));
  }
}

TEST(Estimators, ThoseOfTheImportanceWeightedBoundHaveItsExactGradient) {
  Small normal(false), coin(true);
  EXPECT_TRUE(normal.matches(-normal.draw(2).importance_weighted().mean(), normal.exact_loss_of_pairs()));
  EXPECT_TRUE(normal.matches(normal.draw(2).dreg(), normal.exact_loss_of_pairs(), 0.005));
  EXPECT_TRUE(normal.matches(normal.draw(2, false).vimco(), normal.exact_loss_of_pairs()));
  EXPECT_TRUE(coin.matches(coin.draw(2).vimco(), coin.exact_loss_of_pairs(), 0.005));
  EXPECT_THAT(refusal([&] { return coin.draw(2).dreg(); }), HasSubstr("'z' is not"));
  EXPECT_THAT(refusal([&] { return coin.draw({}).vimco(); }), HasSubstr("n_samples of 2"));
}

TEST(Estimators, DregHasNoNoiseWhereThePosteriorIsExact) {
  const Tensor q = f64({0.75, std::log(std::sqrt(0.5))}).requires_grad_();
  const auto model = [](BayesianNet& bn) {
    bn.normal("x", bn.normal("z", f64(0), stddev(1.0)), stddev(1.0));
  };
  const auto posterior = [&](BayesianNet& bn) { bn.normal("z", q[0], log_stddev(q[1]), {.n_samples = 5}); };
  Rng rng(0);
  EXPECT_TRUE(close(torch::autograd::grad({elbo(model, {{"x", f64(1.5)}}, posterior, rng).dreg()}, {q})[0],
                    f64({0, 0}), 1e-12));
}

TEST(Estimators, ReweightedWakeAndSleepHaveTheirExactGradients) {
  for (const bool coin : {true, false}) {
    Small small(coin);
    const auto [log_p, log_q, mass] = small.everywhere();
    const Tensor weights = (log_p - log_q).detach();
    const Tensor share = (weights.unsqueeze(1) - weights).sigmoid();  // of the first of two draws
    const Tensor surrogate =
        -2 * (at::outer(mass, mass).detach() * share * (log_p + log_q).unsqueeze(1)).sum();
    EXPECT_TRUE(small.matches(small.draw(2).reweighted_wake(),
                              small.exact_loss_of_pairs().detach() + surrogate - surrogate.detach()));

    const auto posterior = [&](BayesianNet& bn, const BayesianNet& /*dream*/) {
      small.latent(bn, small.p[2], small.p[3], {});
    };
    const Tensor prior = small.p[1].detach();
    const Tensor cross_entropy =
        coin ? -Bernoulli{logits(small.p[2])}.log_prob(prior.sigmoid())
             : 0.5 * (-2 * small.p[3]).exp() - Normal{small.p[2], log_stddev(small.p[3])}.log_prob(prior);
    EXPECT_TRUE(small.matches(sleep_loss(small.model(), {"z"}, posterior, small.rng), cross_entropy));
  }
}

/// Against the Jacobian that autograd finds, and as a distribution.
void expect_a_bijection(const auto& flow, Rng& rng) {
  const Tensor x = randn(rng, {7, 3}).requires_grad_();
  const auto [y, log_det] = flow.forward(x);
  std::vector<Tensor> rows(3);
  for (int j = 0; j < 3; ++j) rows[j] = torch::autograd::grad({y.select(1, j).sum()}, {x}, {}, true)[0];
  EXPECT_TRUE(close(log_det, at::stack(rows, 1).logdet()));
  EXPECT_GT(number(log_det.abs().max()), 0.05);
  const Mapped back = flow.inverse(y);
  EXPECT_TRUE(close(back.value, x));
  EXPECT_TRUE(close(back.log_det, -log_det));
  EXPECT_TRUE(close(torch::autograd::grad({back.value.sum()}, {x})[0], at::ones_like(x)));

  const Transformed bent{Independent{Normal{at::zeros({3}, at::kDouble), stddev(1.0)}, 1}, flow};
  const Tensor draws = bent.sample(rng, {5});
  EXPECT_TRUE(close(bent.log_prob(draws), bent.log_prob(draws.clone())));
}

TEST(PosteriorFlows, AreBijectionsWithTheirLogDeterminants) {
  Rng rng(0);
  for (int trial = 0; trial < 5; ++trial)
    expect_a_bijection(Planar{2 * randn(rng, {3}), randn(rng, {3}), randn(rng, {1})}, rng);
  for (const bool reversed : {false, true}) {
    InverseAutoregressiveImpl flow({.size = 3, .context = 2, .reversed = reversed}, rng);
    flow.to(at::kDouble);
    for (const Tensor& parameter : flow.parameters())
      parameter.detach().add_(rng.normal_like(parameter), 0.2);
    expect_a_bijection(flow.given(randn(rng, {2})), rng);
  }
}

}  // namespace
}  // namespace credence::test
