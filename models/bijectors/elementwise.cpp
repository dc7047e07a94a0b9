#include "credence/models/bijectors/elementwise.h"

#include "credence/models/kernels/plan.h"

namespace credence {

Mapped Affine::forward(const Tensor& x) const {
  const Tensor shifted = x + shift;
  if (!log_scale.defined()) return {shifted, at::zeros_like(shifted)};
  return {shifted * log_scale.exp(), log_scale.expand_as(shifted)};
}

Mapped Affine::inverse(const Tensor& y) const {
  const Tensor x = (log_scale.defined() ? y * (-log_scale).exp() : y) - shift;
  return {x, log_scale.defined() ? (-log_scale).expand_as(x) : at::zeros_like(x)};
}

/// The bin of each input: its corner, its size, and the slopes at its ends.
struct RationalQuadratic::Bin {
  Tensor clamped;  ///< The input within the knots, so that the unused branch outside them stays finite.
  Tensor x0, width, y0, height, d0, d1;

  /// The share of the height and the log slope at the share `xi` of the width.
  [[nodiscard]] Mapped at(const Tensor& xi) const {
    const Tensor s = height / width;
    const Tensor cross = xi * (1 - xi);
    const Tensor denominator = s + (d0 + d1 - 2 * s) * cross;
    const Tensor steepness = d1 * xi.square() + 2 * s * cross + d0 * (1 - xi).square();
    return {(s * xi.square() + d0 * cross) / denominator, ((s / denominator).square() * steepness).log()};
  }
};

RationalQuadratic::RationalQuadratic(Tensor x_knots, Tensor y_knots, Tensor slopes)
    : x_knots_(std::move(x_knots)), y_knots_(std::move(y_knots)), slopes_(std::move(slopes)) {}

RationalQuadratic RationalQuadratic::from_parameters(const Tensor& parameters, double bound) {
  const std::int64_t bins = (parameters.sizes().back() + 1) / 3;
  constexpr double kLeast = kernels::Spline::kLeastShare;
  const auto knots = [&](std::int64_t first) {
    const Tensor shares =
        kLeast + (1 - static_cast<double>(bins) * kLeast) * parameters.narrow(-1, first, bins).softmax(-1);
    const Tensor inner = bound * (2 * shares.narrow(-1, 0, bins - 1).cumsum(-1) - 1);
    return at::constant_pad_nd(at::constant_pad_nd(inner, {1, 0}, -bound), {0, 1}, bound);
  };
  const Tensor log_slopes =
      bounded(parameters.narrow(-1, 2 * bins, bins - 1), kernels::Spline::kLogSlopeBound);
  return {knots(0), knots(bins), at::constant_pad_nd(log_slopes, {1, 1}).exp()};
}

RationalQuadratic::Bin RationalQuadratic::find(const Tensor& value, const Tensor& knots) const {
  const Tensor first = knots.select(-1, 0).detach();
  const Tensor last = knots.select(-1, -1).detach();
  const Tensor clamped = at::where(value < first, first, at::where(value > last, last, value));
  Tensor index = at::zeros_like(clamped, at::kLong);
  for (std::int64_t k = 1; k + 1 < knots.sizes().back(); ++k)
    index = index + (clamped >= knots.select(-1, k));
  const std::array ends{index.unsqueeze(-1), index.unsqueeze(-1) + 1};
  const auto pick = [&](const Tensor& table, int end) {
    return at::broadcast_tensors({table, ends.at(end)})[0].gather(-1, ends.at(end)).squeeze(-1);
  };
  const Tensor x0 = pick(x_knots_, 0);
  const Tensor y0 = pick(y_knots_, 0);
  return {clamped,         x0, pick(x_knots_, 1) - x0, y0, pick(y_knots_, 1) - y0, pick(slopes_, 0),
          pick(slopes_, 1)};
}

Mapped RationalQuadratic::forward(const Tensor& x) const {
  const Bin bin = find(x, x_knots_);
  const Mapped share = bin.at((bin.clamped - bin.x0) / bin.width);
  const Tensor inside = bin.clamped == x;
  return {at::where(inside, bin.y0 + bin.height * share.value, x), at::where(inside, share.log_det, 0.0)};
}

Mapped RationalQuadratic::inverse(const Tensor& y) const {
  const Bin bin = find(y, y_knots_);
  // Solved for the odds xi / (1 - xi), whose discriminant is a sum of squares and so cannot cancel.
  const Tensor eta = (bin.clamped - bin.y0) / bin.height;
  const Tensor below = 2 * bin.height / bin.width * eta;
  const Tensor above = 2 * bin.height / bin.width * (1 - eta);
  const Tensor tilt = (1 - eta) * bin.d0 - eta * bin.d1;
  const Tensor root = at::where(tilt >= 0, tilt, -tilt) + (tilt.square() + below * above).sqrt();
  const Tensor xi = at::where(tilt >= 0, below / (below + root), root / (root + above));
  const Tensor inside = bin.clamped == y;
  return {at::where(inside, bin.x0 + bin.width * xi, y), at::where(inside, -bin.at(xi).log_det, 0.0)};
}

}  // namespace credence
