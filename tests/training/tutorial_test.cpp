// The code of docs/tutorial.md.

#include "credence/models/bayesian_net/variational.h"
#include "credence/models/distributions/all.h"
#include "credence/tests/support.h"
#include "credence/training/inference/inference.h"
#include "credence/training/inference/predictive.h"
#include "credence/training/pipeline/draws_file.h"
#include "credence/training/trainer.h"

namespace credence::test {
namespace {

TEST(Tutorial, AHierarchicalModel) {
  const Tensor effect = at::tensor({28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0});
  const Tensor error = at::tensor({15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0});

  const auto schools = [&](BayesianNet& bn) {
    const Tensor mu = bn.normal("mu", error.new_zeros({}), stddev(5.0));
    const Tensor tau = bn.stochastic("tau", HalfCauchy{5});
    const Tensor z = bn.normal("z", at::zeros_like(error), stddev(1.0));
    bn.normal("effect", bn.deterministic("theta", mu + tau * z), stddev(error));
  };

  const Problem problem(schools, {{"effect", effect}});
  const Posterior posterior = sample_posterior(problem, {.target_acceptance = 0.95});
  const std::string summary = posterior.diagnostics.text();
  const Tensor theta = posterior["theta"];  // [4000, 8]

  // posteriordb's reference draws.
  EXPECT_NEAR(number(theta.select(1, 0).mean()), 6.15, 0.3);
  EXPECT_NEAR(number(posterior["tau"].mean()), 3.60, 0.2);
  EXPECT_NEAR(number(posterior["mu"].std()), 3.31, 0.2);
  EXPECT_THAT(summary, HasSubstr("theta[8]"));
  EXPECT_EQ(problem.path(), "tape");

  const TemporaryFolder folder;
  write_draws(folder / "schools.csv", posterior.draws);
  EXPECT_THAT(contents_of(folder / "schools_4.csv"), HasSubstr("theta.8"));

  const Posterior quick = fit_variational(problem, {.family = PosteriorFamily::mean_field, .steps = 500});
  const double log_p = log_evidence(problem).log_evidence;

  EXPECT_NEAR(number(quick["mu"].mean()), 4.41, 0.4);
  EXPECT_NEAR(log_p, -31.311, 0.1);  // by quadrature over tau

  const Tensor replicated = posterior_predictive(problem, posterior).at("effect");  // [4000, 8]
  const Loo left_out = loo(problem, posterior);

  EXPECT_NEAR(number(replicated.select(1, 0).std()), std::hypot(15, 5.62), 0.6);
  EXPECT_NEAR(left_out.elpd, -30.7, 0.3);
}

/// Rows of 16 pixels: one of four patterns, with a tenth of the pixels flipped. Their entropy is 6.5 nats.
std::pair<Tensor, Tensor> patterns(std::int64_t rows) {
  const Tensor kinds = at::arange(rows) % 4;
  const Tensor pixel = at::arange(16);
  const Tensor clean = at::stack({pixel < 8, pixel % 2 == 0, pixel % 4 < 2, pixel % 8 < 4}).index({kinds});
  return {clean.logical_xor(Rng(1).uniform_like(at::empty({rows, 16})) < 0.1).to(at::kFloat), kinds};
}

TEST(Tutorial, AVaeWithDiscreteLatents) {
  const Tensor images = patterns(512).first;

  Rng start(0);
  torch::nn::Module vae;
  DenseStack encode = vae.register_module("encode", DenseStack(16, Shape{32}, 4, Activation::relu, start));
  DenseStack decode = vae.register_module("decode", DenseStack(4, Shape{32}, 16, Activation::relu, start));

  const auto bound = [&](const Tensor& x, std::int64_t draws, Rng& rng) {
    const auto model = [&](BayesianNet& bn) {
      const Tensor z = bn.bernoulli("z", logits(x.new_zeros({x.size(0), 4})), {.group_ndims = 1});
      bn.bernoulli("x", logits(decode(z)), {.group_ndims = 1});
    };
    const auto posterior = [&, draws](BayesianNet& bn) {
      bn.bernoulli("z", logits(encode(x)), {.group_ndims = 1, .n_samples = draws});
    };
    return elbo(model, {{"x", x}}, posterior, rng);
  };
  const auto loss = [&](const Batch& batch, Rng& rng) { return bound(batch[0], 8, rng).vimco(); };
  Trainer(vae, loss, {.epochs = 40, .batch_size = 64, .learning_rate = 0.02}).fit({images});

  const at::NoGradGuard no_grad;
  const Tensor log_likelihood = bound(images, 500, start).importance_weighted();  // [rows]

  EXPECT_NEAR(number(log_likelihood.mean()), -6.5, 0.25);
}

TEST(Tutorial, ASemiSupervisedVae) {
  const auto [images, kinds] = patterns(512);
  const Tensor labelled = images.slice(0, 0, 8);
  const Tensor labels = at::one_hot(kinds.slice(0, 0, 8)).to(at::kFloat);

  Rng start(0);
  torch::nn::Module vae;
  DenseStack classify = vae.register_module("classify", DenseStack(16, Shape{}, 4, Activation::relu, start));
  DenseStack encode =
      vae.register_module("encode", DenseStack(16 + 4, Shape{32}, 2 * 2, Activation::relu, start));
  DenseStack decode =
      vae.register_module("decode", DenseStack(2 + 4, Shape{32}, 16, Activation::relu, start));

  const auto model = [&](BayesianNet& bn) {
    const Tensor y = bn.stochastic("y", OneHotCategorical{logits(at::zeros({4}))});
    const Tensor z = bn.normal("z", at::zeros({2}), stddev(1.0), {.group_ndims = 1});
    bn.bernoulli("x", logits(decode(at::cat({z, y}, -1))), {.group_ndims = 1});
  };
  const auto style = [&](BayesianNet& bn, const Tensor& x, const Tensor& y) {
    const std::vector<Tensor> halves = encode(at::cat({x, y}, -1)).chunk(2, -1);
    bn.normal("z", halves[0], log_stddev(halves[1]), {.group_ndims = 1});
  };

  const auto loss = [&](const Batch& batch, Rng& rng) {
    const auto known = [&](BayesianNet& bn) { style(bn, labelled, labels); };
    const auto unknown = [&](BayesianNet& bn) {
      const Tensor y = bn.stochastic("y", OneHotCategorical{logits(classify(batch[0]))}, {.n_samples = 4});
      style(bn, batch[0].expand({4, -1, -1}), y);
    };
    return elbo(model, {{"x", labelled}, {"y", labels}}, known, rng).sgvb() +
           elbo(model, {{"x", batch[0]}}, unknown, rng).reinforce() -
           OneHotCategorical{logits(classify(labelled))}.log_prob(labels).mean();
  };
  Trainer(vae, loss, {.epochs = 40, .batch_size = 64, .learning_rate = 0.01}).fit({images});

  EXPECT_GT(number((classify(images).argmax(1) == kinds).to(at::kDouble).mean()), 0.97);
}

struct Gumbel {
  static constexpr bool kReparameterized = true;
  Tensor location, scale;  // of one shape

  [[nodiscard]] Shape batch_shape() const { return location.sizes().vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }

  [[nodiscard]] Tensor log_prob(const Tensor& value) const {
    const Tensor z = (value - location) / scale;
    return -z - (-z).exp() - scale.log();
  }
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const {
    return location - scale * (-rng.uniform_like(with_sample_axes(location, sample_shape)).log()).log();
  }
};

TEST(Tutorial, ADistributionOfYourOwn) {
  Rng rng(0);
  const Tensor peaks = Gumbel{f64(3), f64(0.5)}.sample(rng, {200});

  const auto floods = [&](BayesianNet& bn) {
    const Tensor location = bn.normal("location", peaks.new_zeros({}), stddev(10.0));
    bn.stochastic("peaks", Gumbel{location, bn.stochastic("scale", Exponential{rate(1)})});
  };
  const Posterior posterior = sample_posterior({floods, {{"peaks", peaks}}});

  EXPECT_NEAR(number(posterior["location"].mean()), 3, 0.1);
  EXPECT_NEAR(number(posterior["location"].std()), 1.053 * 0.5 / std::sqrt(200), 0.005);  // Fisher's
  EXPECT_NEAR(number(posterior["scale"].mean()), 0.5, 0.08);
}

TEST(Tutorial, AnAutomaticPosteriorInTheTrainer) {
  const Tensor y = at::linspace(0, 2, 100);

  const auto given = [&](const Tensor& rows) {
    const double scale = static_cast<double>(y.size(0)) / static_cast<double>(rows.size(0));
    const auto model = [=](BayesianNet& bn) {
      bn.normal("y", bn.normal("mean", rows.new_zeros({}), stddev(1.0)), stddev(1.0), {.scale = scale});
    };
    return Conditioned{model, {{"y", rows}}};
  };
  const LatentSpace space(given(y));
  AutoPosterior q(space.size(), PosteriorFamily::mean_field, Rng(0));
  const auto loss = [&](const Batch& batch, Rng& rng) { return q.loss(space, given(batch[0]), rng); };
  Trainer(q, loss,
          {.epochs = 300,
           .batch_size = 25,
           .learning_rate = 0.02,
           .schedule = Schedule::cosine,
           .max_gradient_norm = 0,
           .validation = 0})
      .fit({y});

  Rng rng(1);
  const Tensor draws = q.sample(rng, 4000).free;
  EXPECT_NEAR(number(draws.mean()), 0.990099, 0.03);
  EXPECT_NEAR(number(draws.std()), 0.099504, 0.02);
}

}  // namespace
}  // namespace credence::test
