#include "credence/models/bijectors/coupling_flow.h"

#include <stdexcept>

#include <ATen/ExpandUtils.h>

#include "credence/models/distributions/normal.h"

namespace credence {
namespace {

constexpr std::int64_t kMaxCouplings = 200;
constexpr std::int64_t kMaxBins = 128;
/// Scales multiply from layer to layer, so each coupling's log scale has a tighter bound than the final one.
constexpr float kCouplingLogScaleBound = 4;
constexpr float kSplineBound = 4;

/// Returns the number of parameters for each mapped coordinate. A network gives all the shifts, then the log
/// scales, and then the splines' parameters.
std::int64_t parameters_each(const CouplingOptions& options) {
  return options.coupling == Coupling::additive ? 1
         : options.coupling == Coupling::affine ? 2
                                                : 3 * options.bins + 1;
}

}  // namespace

struct CouplingFlowImpl::Maps {
  Affine affine;
  std::optional<RationalQuadratic> spline{};
};

CouplingFlowImpl::CouplingFlowImpl(std::int64_t size, std::int64_t context, const CouplingOptions& options,
                                   Rng& rng)
    : size_(size), context_(context), options_(options) {
  if (options.layers < 1 || options.layers > kMaxCouplings || options.bins < 2 || options.bins > kMaxBins) {
    throw std::invalid_argument(c10::str("a flow needs 1 to ", kMaxCouplings, " layers and 2 to ", kMaxBins,
                                         " bins, but has ", options.layers, " and ", options.bins));
  }
  if (!(options.spline_gain > 0 && options.spline_gain <= 10))
    throw std::invalid_argument(
        c10::str("the splines' gain must be positive and at most 10, but is ", options.spline_gain));
  for (std::size_t layer = 0; std::cmp_less(layer, options.layers); ++layer) {
    const std::int64_t mapped = half_size(mapped_half(layer));
    // A lone coordinate without a context conditions on a constant.
    const DenseStack network(std::max<std::int64_t>(1, context + size - mapped), options.hidden,
                             mapped * parameters_each(options), options.activation, rng);
    network->layers().back().weight.detach().zero_();
    networks_.emplace_back(register_module("coupling" + std::to_string(layer), network));
  }
  last_ = register_parameter("last", rng.parameter({2 * size}, 0));
}

CouplingFlowImpl::Maps CouplingFlowImpl::maps(std::size_t layer, const Tensor& kept, const Tensor& context,
                                              Memo* memo) const {
  if (context.defined() != (context_ > 0)) {
    throw std::invalid_argument(context_ > 0 ? "this flow needs a context" : "this flow takes no context");
  }
  if (memo != nullptr && size_ == 1) {
    memo->resize(networks_.size());
    std::shared_ptr<Maps>& own = memo->at(layer);
    if (!own) own = std::make_shared<Maps>(maps(layer, kept, context, nullptr));
    return *own;
  }
  Tensor input = kept;
  if (size_ == 1) {
    input = context_ > 0 ? context : last_.new_zeros({1});
  } else if (context_ > 0) {
    input = at::cat({context + at::zeros_like(kept.narrow(-1, 0, 1)), kept}, -1);
  }
  const Tensor outputs = networks_[layer]->forward(input.type_as(last_)).type_as(kept);
  const std::int64_t n = half_size(mapped_half(layer));
  Maps result{{outputs.narrow(-1, 0, n)}};
  if (options_.coupling != Coupling::additive) {
    result.affine.log_scale = bounded(outputs.narrow(-1, n, n), kCouplingLogScaleBound);
  }
  if (options_.coupling == Coupling::spline) {
    result.spline = RationalQuadratic::from_parameters(
        options_.spline_gain * outputs.slice(-1, 2 * n).unflatten(-1, {n, 3 * options_.bins - 1}),
        kSplineBound);
  }
  return result;
}

Affine CouplingFlowImpl::last_map(const Tensor& like) const {
  if (like.dim() == 0 || like.sizes().back() != size_) {
    throw std::invalid_argument(c10::str("this flow maps [..., ", size_, "], but got ", like.sizes()));
  }
  const Tensor last = last_.type_as(like);
  return {last.narrow(0, 0, size_), bounded(last.narrow(0, size_, size_), kLogScaleBound)};
}

Mapped CouplingFlowImpl::forward(const Tensor& y, const Tensor& context, Memo* memo) const {
  const Affine last = last_map(y);
  std::array halves{y.slice(-1, 0, size_, 2), y.slice(-1, 1, size_, 2)};
  Tensor log_det = at::zeros_like(y.select(-1, 0));
  const auto apply = [&](const auto& map, Tensor& value) {
    const Mapped mapped = map.forward(value);
    value = mapped.value;
    log_det = log_det + mapped.log_det.sum(-1);
  };
  for (std::size_t layer = 0; layer < networks_.size(); ++layer) {
    const int half = mapped_half(layer);
    const auto [affine, spline] = maps(layer, halves.at(1 - half), context, memo);
    apply(affine, halves.at(half));
    if (spline) apply(*spline, halves.at(half));
  }
  Tensor z = size_ == 1 ? halves[0] : at::cat(halves, -1);
  apply(last, z);
  return {z, log_det};
}

std::shared_ptr<PredictionPlan> CouplingFlowImpl::plan_inverse() const {
  using kernels::Slot;
  PlanBuilder builder;
  const Slot all = builder.input(size_ + context_);
  const std::array halves{all.part(0, half_size(0)), all.part(half_size(0), half_size(1))};
  const Slot context = all.part(static_cast<int>(size_), static_cast<int>(context_));
  for (std::size_t layer = networks_.size(); layer-- > 0;) {
    builder.with_scratch([&] {
      const Slot mapped = halves.at(mapped_half(layer)), kept = halves.at(1 - mapped_half(layer));
      const Slot input = builder.slot(context.width + kept.width);
      builder.copy(context, input.part(0, context.width));
      builder.copy(kept, input.part(context.width, kept.width));
      const Slot outputs = networks_[layer]->plan(builder, input);
      const int n = mapped.width;
      builder.add(kernels::Uncouple{
          mapped, outputs.part(0, n), outputs.part(n, options_.coupling == Coupling::additive ? 0 : n),
          outputs.part(2 * n, std::max(0, outputs.width - 2 * n)), kCouplingLogScaleBound,
          static_cast<int>(options_.bins), kSplineBound, static_cast<float>(options_.spline_gain)});
    });
  }
  const Slot out = builder.slot(size_ + 1);
  builder.copy(all.part(0, out.width - 1), out.part(0, out.width - 1));
  builder.copy(kernels::kLoss, out.part(out.width - 1, 1));
  return std::make_shared<PredictionPlan>(std::move(builder), out);
}

Mapped CouplingFlowImpl::inverse(const Tensor& z, const Tensor& context, Memo* memo) const {
  const Affine last = last_map(z);
  Tensor log_det = at::zeros_like(z.select(-1, 0));
  const auto undo = [&](const auto& map, Tensor& value) {
    const Mapped mapped = map.inverse(value);
    value = mapped.value;
    log_det = log_det + mapped.log_det.sum(-1);
  };
  Tensor both = z;
  undo(last, both);
  // A flow of one number has the same maps for all of a row's points, and gains more by the memo.
  const bool planned =
      size_ > 1 && runs_fused(z) && runs_fused(last_) && context.defined() == (context_ > 0) &&
      (context_ == 0 || at::is_expandable_to(context.select(-1, 0).sizes(), log_det.sizes()));
  if (planned) {
    if (context_ > 0) both = at::cat({both, context.type_as(z) + at::zeros_like(z.narrow(-1, 0, 1))}, -1);
    const auto make = [this] { return plan_inverse(); };
    const auto plan = last_.requires_grad() ? make() : inverse_.get(parameters(), make);
    const Tensor undone = (*plan)(both.reshape({-1, size_ + context_}));
    both = undone.narrow(1, 0, size_).reshape(z.sizes());
    log_det = log_det + undone.select(1, size_).reshape(log_det.sizes());
  }
  std::array halves{both.slice(-1, 0, half_size(0)), both.slice(-1, half_size(0))};
  for (std::size_t layer = planned ? 0 : networks_.size(); layer-- > 0;) {
    const int half = mapped_half(layer);
    const auto [affine, spline] = maps(layer, halves.at(1 - half), context, memo);
    if (spline) undo(*spline, halves.at(half));
    undo(affine, halves.at(half));
  }
  if (size_ == 1) return {halves[0], log_det};
  // The halves are interleaved again. An odd size needs one entry of padding, which is then cut off.
  const Tensor pairs = at::stack({halves[0], at::constant_pad_nd(halves[1], {0, size_ % 2})}, -1);
  return {pairs.flatten(-2).narrow(-1, 0, size_), log_det};
}

Tensor CouplingFlowImpl::log_prob(const Tensor& y, const Tensor& context, Memo* memo) const {
  const auto [z, log_det] = forward(y, context, memo);
  return base_log_prob(z) + log_det;
}

Tensor CouplingFlowImpl::base_log_prob(const Tensor& z) const {
  return (options_.base == Base::normal ? -0.5 * z.square() - kHalfLog2Pi : 2 * at::log_sigmoid(z) - z)
      .sum(-1);
}

Tensor CouplingFlowImpl::base_quantile(const Tensor& level) const {
  return options_.base == Base::normal ? at::special_ndtri(level) : level.logit();
}

Tensor CouplingFlowImpl::base_sample_like(const Tensor& like, Rng& rng) const {
  return options_.base == Base::normal ? rng.normal_like(like) : rng.uniform_like(like).logit();
}

void CouplingFlowImpl::plan(PlanBuilder& builder, kernels::Slot y, kernels::Slot context,
                            kernels::Slot side) const {
  using kernels::Slot;
  std::array halves{builder.slot(half_size(0)), builder.slot(half_size(1))};
  for (int half = 0; half < 2; ++half) builder.copy(y.part(half, y.width - half), halves.at(half), 2);
  for (std::size_t layer = 0; layer < networks_.size(); ++layer) {
    Slot& mapped = halves.at(mapped_half(layer));
    const Slot kept = halves.at(1 - mapped_half(layer));
    const Slot input = builder.slot(std::max(1, context.width + kept.width));
    if (context.width + kept.width == 0) builder.add(kernels::Constant{input, 0});
    builder.copy(context, input.part(0, context.width), 1, /*is_last_use=*/layer + 1 == networks_.size());
    builder.copy(kept, input.part(context.width, kept.width));
    const Slot outputs = networks_[layer]->plan(builder, input);

    const int n = mapped.width;
    const Slot log_scale = outputs.part(n, options_.coupling == Coupling::additive ? 0 : n);
    const Slot before = std::exchange(mapped, builder.slot(n));
    builder.add(kernels::Affine{before, mapped, outputs.part(0, n), log_scale, kCouplingLogScaleBound, side});
    if (options_.coupling != Coupling::spline) continue;
    const Slot scaled = std::exchange(mapped, builder.slot(n));
    builder.add(kernels::Spline{scaled, mapped, outputs.part(2 * n, outputs.width - 2 * n),
                                static_cast<int>(options_.bins), kSplineBound,
                                static_cast<float>(options_.spline_gain), side});
  }
  const Slot last = builder.broadcast(last_);
  const Slot z = builder.slot(size_);
  for (int first = 0; const Slot half : halves) {
    if (half.width == 0) continue;
    builder.add(kernels::Affine{half, z.part(first, half.width), last.part(first, half.width),
                                last.part(z.width + first, half.width), kLogScaleBound, side});
    first += half.width;
  }
  builder.add(kernels::BaseDensity{z, options_.base, side});
}

}  // namespace credence
