// Models from posteriordb and the inference gym, written as a user would write them. The nodes have the names
// of the references.

#include "credence/apps/bench/posterior_models.h"

#include "credence/models/distributions/all.h"

namespace credence::apps {
namespace {

/// A data set in Stan's JSON format.
struct Data {
  /// Returns a number, a vector or a matrix as float64.
  Tensor operator[](const std::string& name) const { return tensor(json.at(name)); }
  [[nodiscard]] double number(const std::string& name) const { return json.at(name); }
  /// Returns indices that count from 0.
  [[nodiscard]] Tensor index(const std::string& name) const { return (*this)[name].to(at::kLong) - 1; }

  static Tensor tensor(const nlohmann::json& value) {
    if (value.at(0).is_number()) return at::tensor(value.get<std::vector<double>>(), at::kDouble);
    std::vector<Tensor> rows;
    for (const nlohmann::json& row : value) rows.push_back(tensor(row));
    return at::stack(rows);
  }

  const nlohmann::json& json;
};

Tensor zeros(at::IntArrayRef shape = {}) { return at::zeros(shape, at::kDouble); }
Tensor numbers(at::ArrayRef<double> values) { return at::tensor(values, at::kDouble); }

Conditioned eight_schools(const Data& data) {
  const auto model = [sigma = data["sigma"]](BayesianNet& bn) {
    const Tensor mu = bn.normal("mu", zeros(), stddev(5.0));
    const Tensor tau = bn.stochastic("tau", HalfCauchy{5});
    const Tensor z = bn.normal("z", at::zeros_like(sigma), stddev(1.0));
    bn.normal("y", bn.deterministic("theta", mu + tau * z), stddev(sigma));
  };
  return {model, {{"y", data["y"]}}};
}

Conditioned autoregression(const Data& data) {
  const Tensor windows = data["y"].unfold(0, 6, 1);
  const auto model = [past = windows.narrow(1, 0, 5).flip(1)](BayesianNet& bn) {
    const Tensor alpha = bn.normal("alpha", zeros(), stddev(10.0));
    const Tensor beta = bn.normal("beta", zeros(5), stddev(10.0));
    bn.normal("y", alpha + past.mv(beta), stddev(bn.stochastic("sigma", HalfCauchy{2.5})));
  };
  return {model, {{"y", windows.select(1, 5)}}};
}

Conditioned arma(const Data& data) {
  const auto model = [y = data["y"]](BayesianNet& bn) {
    const Tensor mu = bn.normal("mu", zeros(), stddev(10.0));
    const Tensor phi = bn.normal("phi", zeros(), stddev(2.0));
    const Tensor theta = bn.normal("theta", zeros(), stddev(2.0));
    const Tensor sigma = bn.stochastic("sigma", HalfCauchy{2.5});
    std::vector<Tensor> means{mu + phi * mu};
    for (std::int64_t t = 1; t < y.size(0); ++t)
      means.push_back(mu + phi * y[t - 1] + theta * (y[t - 1] - means.back()));
    bn.normal("y", at::stack(means), stddev(sigma));
  };
  return {model, {{"y", data["y"]}}};
}

Conditioned diamonds(const Data& data) {
  const Tensor columns = data["X"].slice(1, 1);
  const auto model = [x = columns - columns.mean(0)](BayesianNet& bn) {
    const Tensor b = bn.normal("b", zeros(x.size(1)), stddev(1.0));
    const Tensor intercept = bn.stochastic("Intercept", StudentT{3, 8, 10});
    bn.normal("y", intercept + x.mv(b), stddev(bn.stochastic("sigma", HalfStudentT{3, 10})));
  };
  return {model, {{"y", data["Y"]}}};
}

Conditioned earnings(const Data& data) {
  const auto model = [height = data["height"], male = data["male"]](BayesianNet& bn) {
    const Tensor beta = bn.stochastic("beta", Flat{zeros(3)});
    const Tensor sigma = bn.stochastic("sigma", Flat{zeros(), {.lower = 0}});
    bn.normal("y", beta[0] + beta[1] * height + beta[2] * male, stddev(sigma));
  };
  return {model, {{"y", data["earn"].log()}}};
}

Conditioned kid_iq(const Data& data) {
  const auto model = [school = data["mom_hs"], iq = data["mom_iq"]](BayesianNet& bn) {
    const Tensor beta = bn.stochastic("beta", Flat{zeros(3)});
    bn.normal("y", beta[0] + beta[1] * school + beta[2] * iq,
              stddev(bn.stochastic("sigma", HalfCauchy{2.5})));
  };
  return {model, {{"y", data["kid_score"]}}};
}

Conditioned election(const Data& data) {
  struct Factor {
    std::string name;
    Tensor index;
    std::int64_t levels;
  };
  std::vector<Factor> factors;
  for (char name = 'a'; const std::string column : {"age", "edu", "age_edu", "state", "region_full"})
    factors.push_back({{name++}, data.index(column), std::lround(data.number("n_" + column))});
  const auto model = [=, black = data["black"], female = data["female"],
                      previous = data["v_prev_full"]](BayesianNet& bn) {
    const Tensor beta = bn.normal("beta", zeros(5), stddev(100.0));
    Tensor logit =
        beta[0] + beta[1] * black + beta[2] * female + beta[3] * previous + beta[4] * (female * black);
    for (const auto& [name, index, levels] : factors) {
      const Tensor sigma = bn.stochastic("sigma_" + name, Uniform{0, 100});
      logit = logit + bn.normal(name, zeros(levels), stddev(sigma)).index({index});
    }
    bn.bernoulli("y", logits(logit));
  };
  return {model, {{"y", data["y"]}}};
}

Tensor credit_features(const Data& data) {
  std::vector<Tensor> columns;
  for (int j = 1; j <= 24; ++j) columns.push_back(data["x" + std::to_string(j)]);
  return at::stack(columns, 1);
}

template <bool Probit>
Conditioned german_credit(const Data& data) {
  const auto model = [x = credit_features(data)](BayesianNet& bn) {
    const Tensor w = bn.normal("w", zeros(x.size(1)), stddev(1.0));
    const Tensor score = x.mv(w) + bn.normal("bias", zeros(), stddev(1.0));
    bn.bernoulli("y", logits(Probit ? at::special_log_ndtr(score) - at::special_log_ndtr(-score) : score));
  };
  return {model, {{"y", data["y"]}}};
}

Conditioned sparse_german_credit(const Data& data) {
  const auto model = [x = at::constant_pad_nd(credit_features(data), {0, 1}, 1)](BayesianNet& bn) {
    const Tensor global = bn.stochastic("global_scale", Gamma{0.5, rate(0.5)});
    const Tensor local = bn.stochastic("local_scales", Gamma{zeros(x.size(1)) + 0.5, rate(0.5)});
    const Tensor unscaled = bn.normal("unscaled_weights", at::zeros_like(local), stddev(1.0));
    bn.bernoulli("y", logits(x.mv(unscaled * local * global)));
  };
  return {model, {{"y", data["y"]}}};
}

Conditioned poisson_glmm(const Data& data) {
  const auto model = [year = data["year"]](BayesianNet& bn) {
    const Tensor alpha = bn.stochastic("alpha", Uniform{-20, 20});
    const Tensor beta = bn.stochastic("beta", Uniform{zeros(3) - 10, 10});
    const Tensor eps = bn.normal("eps", at::zeros_like(year), stddev(bn.stochastic("sigma", Uniform{0, 5})));
    bn.stochastic(
        "y", Poisson{log_rate(alpha + beta[0] * year + beta[1] * year.pow(2) + beta[2] * year.pow(3) + eps)});
  };
  return {model, {{"y", data["C"]}}};
}

Conditioned poisson_process(const Data& data) {
  const auto model = [x = data["x"]](BayesianNet& bn) {
    const Tensor rho = bn.stochastic("rho", Gamma{25, rate(4)});
    const Tensor alpha = bn.stochastic("alpha", HalfNormal{stddev(2.0)});
    const Tensor covariance = alpha.square() * (-0.5 * (x.unsqueeze(1) - x).square() / rho.square()).exp();
    const Tensor factor = at::linalg_cholesky(covariance + 1e-10 * at::eye(x.size(0), at::kDouble));
    const Tensor f = bn.deterministic("f", factor.mv(bn.normal("f_tilde", at::zeros_like(x), stddev(1.0))));
    bn.stochastic("y", Poisson{log_rate(f)});
  };
  return {model, {{"y", data["k"]}}};
}

Conditioned item_response(const Data& data) {
  const auto model = [item = data.index("ii"), pupil = data.index("jj"),
                      items = std::lround(data.number("I")),
                      pupils = std::lround(data.number("J"))](BayesianNet& bn) {
    const Tensor theta = bn.normal("theta", zeros(pupils), stddev(1.0));
    const Tensor mu = bn.normal("mu", zeros(2), stddev(numbers({1, 5})));
    const Tensor tau = bn.stochastic("tau", Exponential{rate(zeros(2) + 0.1)});
    const Tensor factor = tau.unsqueeze(1) * bn.stochastic("L", LkjCholesky{2, 4});
    const Tensor xi = bn.stochastic("xi", MultivariateNormal::from_scale_tril(mu.expand({items, 2}), factor));
    const Tensor alpha = xi.select(1, 0).exp(), beta = xi.select(1, 1);
    bn.bernoulli("y", logits(alpha.index({item}) * (theta.index({pupil}) - beta.index({item}))));
  };
  return {model, {{"y", data["y"]}}};
}

Conditioned hidden_markov(const Data& data) {
  const auto model = [y = data["y"]](BayesianNet& bn) {
    const Tensor from_first = bn.stochastic("theta1", Dirichlet{numbers({1, 1})});
    const Tensor log_moves =
        at::stack({from_first, bn.stochastic("theta2", Dirichlet{numbers({1, 1})})}).log();
    const Tensor mu =
        bn.stochastic("mu", Ordered{Truncated{Normal{numbers({3, 10}), stddev(1.0)}, {.lower = 0}}});
    const Tensor emissions = Normal{mu, stddev(1.0)}.log_prob(y.unsqueeze(1).expand({-1, 2}));
    Tensor forward = emissions[0] - M_LN2;
    for (std::int64_t t = 1; t < y.size(0); ++t)
      forward = (forward.unsqueeze(1) + log_moves).logsumexp(0) + emissions[t];
    bn.factor("y", forward.logsumexp(0));
  };
  return {model, {}};
}

Conditioned horseshoe(const Data& data) {
  const auto model = [x = data["x"], intercept = data.number("scale_icept"),
                      global = data.number("scale_global"), nu_local = data.number("nu_local"),
                      nu_global = data.number("nu_global"), slab = data.number("slab_scale"),
                      slab_df = data.number("slab_df")](BayesianNet& bn) {
    const Tensor beta0 = bn.normal("beta0", zeros(), stddev(intercept));
    const Tensor z = bn.normal("z", zeros(x.size(1)), stddev(1.0));
    const Tensor lambda = bn.stochastic("lambda", HalfStudentT{nu_local, at::ones_like(z)});
    const Tensor local = lambda * bn.stochastic("tau", HalfStudentT{nu_global, 2 * global});
    const Tensor c = slab * bn.stochastic("caux", InverseGamma{slab_df / 2, slab_df / 2}).sqrt();
    bn.bernoulli("y", logits(beta0 + x.mv(z * local * c / (c.square() + local.square()).sqrt())));
  };
  return {model, {{"y", data["y"]}}};
}

Conditioned two_normals(const Data& data) {
  const auto model = [](BayesianNet& bn) {
    const Tensor mu = bn.stochastic("mu", Ordered{Normal{zeros(2), stddev(2.0)}});
    const Tensor sigma = bn.stochastic("sigma", HalfNormal{stddev(zeros(2) + 2)});
    const Tensor theta = bn.stochastic("theta", Beta{5, 5});
    bn.stochastic(
        "y", Mixture{Categorical{logits(at::stack({theta, 1 - theta}).log())}, Normal{mu, stddev(sigma)}});
  };
  return {model, {{"y", data["y"]}}};
}

Conditioned normal_mixture(const Data& data) {
  const auto model = [count = std::lround(data.number("K"))](BayesianNet& bn) {
    const Tensor theta = bn.stochastic("theta", Dirichlet{zeros(count) + 1});
    const Tensor mu = bn.normal("mu", zeros(count), stddev(10.0));
    const Tensor sigma = bn.stochastic("sigma", Uniform{zeros(count), 10});
    bn.stochastic("y", Mixture{Categorical{logits(theta.log())}, Normal{mu, stddev(sigma)}});
  };
  return {model, {{"y", data["y"]}}};
}

Conditioned radon(const Data& data) {
  const auto model = [county = data.index("county_idx"), uranium = data["log_uppm"],
                      floor = data["floor_measure"],
                      counties = std::lround(data.number("J"))](BayesianNet& bn) {
    const Tensor mu = bn.normal("mu_alpha", zeros(), stddev(10.0));
    const Tensor spread = bn.stochastic("sigma_alpha", HalfNormal{stddev(1.0)});
    const Tensor sigma = bn.stochastic("sigma_y", HalfNormal{stddev(1.0)});
    const Tensor beta = bn.normal("beta", zeros(2), stddev(10.0));
    const Tensor alpha =
        bn.deterministic("alpha", mu + spread * bn.normal("alpha_raw", zeros(counties), stddev(1.0)));
    bn.normal("y", alpha.index({county}) + beta[0] * uranium + beta[1] * floor, stddev(sigma));
  };
  return {model, {{"y", data["log_radon"]}}};
}

}  // namespace

Conditioned varying_intercepts(std::int64_t rows) {
  constexpr std::int64_t kGroups = 200;
  Rng rng(0);
  const Tensor x = rng.normal_like(zeros().expand({rows}));
  const Tensor group = at::randint(kGroups, {rows}, rng.generator(at::kCPU), at::kLong);
  const Tensor y = rng.normal_like(x).add_(x, 0.5).add_(rng.normal_like(zeros(kGroups)).index({group}));
  const auto model = [=](BayesianNet& bn) {
    const Tensor mu = bn.normal("mu", zeros(), stddev(10.0)), tau = bn.stochastic("tau", HalfCauchy{1});
    const Tensor alpha = bn.normal("alpha", mu.expand({kGroups}), stddev(tau));
    const Tensor beta = bn.normal("beta", zeros(), stddev(10.0));
    bn.normal("y", alpha.index({group}) + beta * x, stddev(bn.stochastic("sigma", HalfCauchy{1})));
  };
  return {model, {{"y", y}}};
}

Conditioned posterior_named(const std::string& name, const nlohmann::json& data) {
  static const std::map<std::string, Conditioned (*)(const Data&)> all{
      {"arK", autoregression},
      {"arma11", arma},
      {"diamonds", diamonds},
      {"earnings", earnings},
      {"eight_schools", eight_schools},
      {"election88", election},
      {"german_credit_logistic", german_credit<false>},
      {"german_credit_probit", german_credit<true>},
      {"german_credit_sparse_logistic", sparse_german_credit},
      {"glmm_poisson", poisson_glmm},
      {"gp_poisson", poisson_process},
      {"hier_2pl", item_response},
      {"hmm", hidden_markov},
      {"horseshoe", horseshoe},
      {"kidiq", kid_iq},
      {"low_dim_gauss_mix", two_normals},
      {"normal_mixture", normal_mixture},
      {"radon_all", radon}};
  if (!all.contains(name)) throw std::invalid_argument("there is no posterior '" + name + "'");
  return all.at(name)({data});
}

}  // namespace credence::apps
