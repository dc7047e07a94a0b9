#include "credence/models/mdn.h"

#include <stdexcept>

#include "credence/models/predictives/mixture_predictive.h"
#include "credence/models/predictives/rate_likelihood.h"

namespace credence {
namespace {

constexpr std::int64_t kMaxComponents = 1000;
constexpr std::int64_t kMaxTargets = 1000;

kernels::MixtureLayout layout_of(const MdnOptions& options) {
  if (options.components < 1 || options.components > kMaxComponents) {
    throw std::invalid_argument(
        c10::str("components must be between 1 and ", kMaxComponents, ", but is ", options.components));
  }
  if (options.targets < 1 || options.targets > kMaxTargets) {
    throw std::invalid_argument(
        c10::str("an MDN takes 1 to ", kMaxTargets, " targets, not ", options.targets));
  }
  return {static_cast<int>(options.components), static_cast<int>(options.targets), options.covariance};
}

/// Spreads [..., d (d - 1) / 2] over the strict lower triangle of [..., d, d], row by row.
Tensor lower_triangle(const Tensor& entries, std::int64_t d) {
  std::vector<Tensor> rows;
  rows.reserve(d);
  for (std::int64_t j = 0; j < d; ++j) {
    rows.push_back(at::constant_pad_nd(entries.narrow(-1, j * (j - 1) / 2, j), {0, d - j}));
  }
  return at::stack(rows, -2);
}

}  // namespace

MdnImpl::MdnImpl(const MdnOptions& options, Rng rng)
    : options_(options),
      layout_(layout_of(options)),
      network_(register_module("network", DenseStack(options.inputs, options.hidden, layout_.size(),
                                                     options.activation, rng, options.ramps))) {
  // Components that start apart share out the data, where alike ones would stay alike for long.
  const at::NoGradGuard no_grad;
  const Tensor& bias = network_->layers().back().bias;
  if (bias.is_meta()) return;
  const Tensor levels = (at::arange(options.components) + 0.5) / options.components;
  bias.slice(0, layout_.mean(0), layout_.log_scale(0))
      .view({options.components, options.targets})
      .copy_(at::special_ndtri(levels).unsqueeze(1));
  if (options.starts_narrow) {
    bias.narrow(0, layout_.log_scale(0), options.components * layout_.scales())
        .fill_(0.5 * (1 - at::special_ndtri(levels).square().mean()).log());
  }
}

GaussianMixture MdnImpl::head(const Tensor& outputs) const {
  const std::int64_t k = layout_.components;
  const auto part = [&](int first, int width) {
    return outputs.narrow(-1, first, k * width).unflatten(-1, {k, width});
  };
  const Tensor log_std = bounded(part(layout_.log_scale(0), layout_.scales()), kLogScaleBound);
  const Tensor regression =
      layout_.pairs() > 0 ? lower_triangle(part(layout_.regression(0), layout_.pairs()), layout_.targets)
                          : Tensor{};
  return {Categorical{logits(outputs.narrow(-1, 0, k))},
          MultivariateNormal{part(layout_.mean(0), layout_.targets), log_stddev(log_std), regression}};
}

Tensor MdnImpl::loss(const Batch& batch, Rng& rng) {
  check_batch(batch, options_.inputs, options_.targets, /*takes_rates=*/true);
  const GaussianMixture mixture = forward(batch[0]);
  return -(has_rates(batch) ? rate_log_prob(mixture, batch) : log_prob_of_batch(mixture, batch, rng));
}

std::optional<kernels::Plan> MdnImpl::plan(const Batch& data) const {
  check_batch(data, options_.inputs, options_.targets, /*takes_rates=*/true);
  if (layout_.pairs() > 0 && has_open_intervals(data)) return std::nullopt;
  PlanBuilder builder(*this);
  const int k = layout_.components;
  const kernels::Slot x = builder.input(options_.inputs);
  kernels::Slot outputs;
  if (has_rates(data)) {
    outputs = network_->plan(builder, x);
    plan_rates(builder, outputs.part(0, k), outputs.part(layout_.mean(0), k),
               outputs.part(layout_.log_scale(0), k), data);
  } else {
    const kernels::Slot y = builder.input(options_.targets);
    const kernels::Slot side = data.size() == 3 ? builder.input(options_.targets) : kernels::Slot{};
    if (side.width > 0) builder.add(kernels::DrawInInterval{y, side, 0, builder.draws(y.width)});
    outputs = network_->plan(builder, x);
    builder.add(kernels::MixtureComponents{outputs, y, side, layout_});
  }
  builder.add(kernels::MixtureHead{outputs.part(0, k)});
  return builder.plan();
}

std::optional<NormalNetwork> MdnImpl::as_network() const {
  if (layout_.pairs() > 0) return std::nullopt;
  const int k = layout_.components;
  return NormalNetwork{
      network_.get(),
      {{0, k}, {layout_.mean(0), k * layout_.targets}, {layout_.log_scale(0), k * layout_.scales()}}};
}

std::unique_ptr<Predictive> MdnImpl::predictive(const Tensor& x, at::ScalarType dtype) const {
  return std::make_unique<MixturePredictive>(head(network_->forward(x).to(dtype)),
                                             std::vector{options_.components});
}

}  // namespace credence
