#include "credence/models/bnn.h"

#include "credence/models/predictives/mixture_predictive.h"

namespace credence {
namespace {

std::shared_ptr<NetworkPosterior> make_posterior(const BnnOptions& options, bool of_classes, Rng& rng) {
  const NetworkShape shape{
      options.inputs,   options.hidden, options.activation, options.ramps, static_cast<double>(options.rows),
      options.prior_std};
  const Likelihood::Options likelihood{of_classes ? 1 : options.targets, of_classes ? options.targets : 0,
                                       options.noise};
  if (options.rows < 1) throw std::invalid_argument("a posterior needs a row or more");
  if (options.ramps.inputs > 0 && options.method != BnnMethod::ensemble)
    throw std::invalid_argument("only a member of an ensemble has ramps");
  switch (options.method) {
    case BnnMethod::vi:
      return make_mean_field(shape, likelihood, rng);
    case BnnMethod::laplace:
      return make_mode(shape, likelihood, CurvatureUse::laplace, rng);
    case BnnMethod::fpovi:
      return make_particles(shape, likelihood, options.particles, rng);
    default:
      return make_mode(shape, likelihood, options.updatable ? CurvatureUse::for_updates : CurvatureUse::none,
                       rng);
  }
}

}  // namespace

template <class Model>
BnnOf<Model>::BnnOf(const BnnOptions& options, Rng& rng)
    : posterior_(this->register_module("posterior",
                                       make_posterior(options, std::is_same_v<Model, ClassModel>, rng))),
      options_(options) {}

template <class Model>
void BnnOf<Model>::check(const Batch& batch) const {
  if constexpr (std::is_same_v<Model, ClassModel>) {
    check_widths(batch, {options_.inputs, 1});
  } else {
    Model::check_batch(batch, options_.inputs, options_.targets, /*takes_rates=*/true);
  }
}

template <class Model>
Tensor BnnOf<Model>::loss(const Batch& batch, Rng& rng) {
  check(batch);
  return posterior_->loss(batch, rng);
}

template <class Model>
std::optional<kernels::Plan> BnnOf<Model>::plan(const Batch& data) const {
  check(data);
  PlanBuilder builder(*this);
  return posterior_->plan(builder, data) ? std::optional(builder.plan()) : std::nullopt;
}

template class BnnOf<DensityModel>;
template class BnnOf<ClassModel>;

std::unique_ptr<Predictive> BnnImpl::predictive(const Tensor& x, at::ScalarType dtype) const {
  const Normal each = posterior_->likelihood().normal(posterior_->cases(x).to(dtype)).marginals();
  const auto by_row = [](const Tensor& by_case) { return by_case.transpose(0, 1).contiguous(); };
  const Tensor mean = by_row(each.mean());
  const GaussianMixture mixture{Categorical{logits(at::zeros_like(mean.select(2, 0)))},
                                MultivariateNormal{mean, log_stddev(by_row(each.log_std()))}};
  return std::make_unique<MixturePredictive>(mixture, std::vector<std::int64_t>(posterior_->count(), 1));
}

std::optional<NormalNetwork> BnnImpl::as_network() const {
  const Likelihood& likelihood = posterior_->likelihood();
  if (posterior_->point() == nullptr || !likelihood.varies()) return std::nullopt;
  const int d = static_cast<int>(likelihood.outputs()) / 2;
  return NormalNetwork{posterior_->point(), {{}, {0, d}, {d, d}}};
}

LogitCases BnnClassifierImpl::forward(const Tensor& x) const {
  const Tensor logits = posterior_->cases(x).transpose(0, 1).to(at::kDouble);
  return {logits, logits.new_full({posterior_->count()}, -std::log(posterior_->count()))};
}

}  // namespace credence
