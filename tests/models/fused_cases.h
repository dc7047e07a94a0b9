#pragma once
// The models and data on which the fused path is held against autograd.

#include "credence/models/mdn.h"
#include "credence/tests/support.h"

namespace credence::testing {

struct FusedCase {
  using Made = std::pair<std::shared_ptr<Trainable>, Batch>;

  std::string name;
  std::function<Made(Rng&)> make;
  double tolerance = 2e-5;  ///< Of the gradient, relative to its largest element.

  friend void PrintTo(const FusedCase& item, std::ostream* out) { *out << item.name; }
};

inline constexpr std::int64_t kCaseRows = 611;

inline Tensor random_rows(Rng& rng, std::int64_t width) {
  return randn(rng, {kCaseRows, width}).to(at::kFloat);
}

/// A start at zero or at the identity would hide a wrong sign.
inline FusedCase::Made perturbed(std::shared_ptr<Trainable> model, Batch data, Rng& rng) {
  for (const Tensor& parameter : model->parameters()) {
    parameter.detach().add_(rng.normal_like(parameter),
                            parameter.dim() == 1 ? 0.2 : 0.3 / std::sqrt(parameter.size(-1)));
  }
  return {std::move(model), std::move(data)};
}

/// Points, cells and, if `open`, everything past a cap.
inline Batch with_intervals(const Tensor& x, const Tensor& y, bool open, Rng& rng) {
  const Tensor kind = rng.uniform_like(y);
  const double reach = open ? INFINITY : 0;
  return {x, y - at::where(kind < 0.2, reach, 0.0), y + at::where(kind > 0.8, reach, (kind > 0.5) * 0.7)};
}

inline FusedCase mdn_case(std::string name, const MdnOptions& options, double spread = 1,
                          std::optional<bool> open = {}) {
  return {std::move(name), [=](Rng& rng) {
            const Tensor x = random_rows(rng, options.inputs);
            const Tensor y = spread * random_rows(rng, options.targets);
            return perturbed(std::make_shared<MdnImpl>(options, rng),
                             open ? with_intervals(x, y, *open, rng) : Batch{x, y}, rng);
          }};
}

/// Raw log scales that would overflow or vanish without their bound, and a component of no weight.
inline FusedCase::Made extreme_mdn(Rng& rng) {
  const auto model = std::make_shared<MdnImpl>(MdnOptions{.components = 5, .hidden = {}}, rng);
  model->parameters()[0].detach().zero_();
  model->parameters()[1].detach().copy_(f64({0, 0, 0, 0, -200, 0, 0, 0, 0, 0, -104, -60, -18, 60, 0}));
  return {model, {random_rows(rng, 1), (random_rows(rng, 1) > 0).to(at::kFloat)}};
}

inline std::vector<FusedCase> fused_cases() {
  using enum Activation;
  using enum Covariance;
  return {
      mdn_case("MdnSmall", {1, 1, 3, {20}, tanh}),
      mdn_case("MdnIsotropic", {5, 3, 2, {17, 9}, elu, isotropic}),
      mdn_case("MdnDiagonal", {19, 2, 7, {33}, relu, diagonal}),
      mdn_case("MdnFull", {2, 4, 3, {11}, tanh, full}),
      mdn_case("MdnWide", {70, 2, 4, {131, 97}, tanh, diagonal}),
      mdn_case("MdnOneComponentManyTargets", {3, 31, 1, {}, relu, diagonal}, 3),
      mdn_case("MdnFarTargets", {3, 1, 2, {8}, tanh}, 30),
      mdn_case("MdnCells", {3, 2, 3, {8}, tanh, full}, 1, false),
      mdn_case("MdnCaps", {3, 2, 3, {8}, tanh, diagonal}, 1, true),
      mdn_case("MdnFarCaps", {3, 2, 2, {8}, tanh, isotropic}, 20, true),
      {"MdnExtremeScales", extreme_mdn},
  };
}

}  // namespace credence::testing
