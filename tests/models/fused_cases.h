#pragma once
// The models and data on which the fused path is held against autograd.

#include "credence/models/bnn.h"
#include "credence/models/flow.h"
#include "credence/models/image_flow.h"
#include "credence/models/logistic.h"
#include "credence/models/mdn.h"
#include "credence/models/vae.h"
#include "credence/tests/support.h"

namespace credence::test {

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

/// Counts or amounts from 0 to thousands, at exposures of every size.
template <class Network>
FusedCase rate_case(std::string name, const typename Network::Options& options, bool counts,
                    double log_std = 0) {
  const auto make = [=](Rng& rng) {
    const Tensor log_exposure = 2.5 * random_rows(rng, 1),
                 y = (log_exposure + random_rows(rng, 1)).exp().floor();
    const auto model = std::make_shared<Network>(options, rng);
    model->parameters().back().detach().flatten()[-1] = log_std;
    return perturbed(
        model, {random_rows(rng, options.inputs), y.slice(1, 0, counts), y.slice(1, counts), log_exposure},
        rng);
  };
  return {std::move(name), make, 2e-4};
}

inline FusedCase flow_case(std::string name, const FlowOptions& options, double spread = 1,
                           bool intervals = false) {
  const auto make = [=](Rng& rng) {
    const Tensor x = random_rows(rng, options.inputs);
    const Tensor y = spread * random_rows(rng, options.targets);
    return perturbed(std::make_shared<FlowImpl>(options, rng),
                     intervals ? with_intervals(x, y, true, rng) : Batch{x, y}, rng);
  };
  return {std::move(name), make, 3e-4};
}

inline FusedCase logistic_case(std::string name, const LogisticOptions& options, double spread = 1) {
  return {std::move(name), [=](Rng& rng) {
            const Tensor y = (rng.uniform_like(at::empty({kCaseRows, 1})) * options.classes).floor();
            return perturbed(std::make_shared<DiagonalLogistic>(options, rng),
                             {spread * random_rows(rng, options.inputs), y}, rng);
          }};
}

inline FusedCase bnn_case(std::string name, const BnnOptions& options, bool classes = false) {
  return {std::move(name), [=](Rng& rng) {
            const Tensor x = random_rows(rng, options.inputs);
            const Tensor y = random_rows(rng, classes ? 1 : options.targets);
            const auto model =
                classes ? std::shared_ptr<Trainable>(std::make_shared<BnnClassifierImpl>(options, rng))
                        : std::make_shared<BnnImpl>(options, rng);
            for (const auto& item : model->named_parameters()) {
              if (item.key().contains("log_std")) item.value().detach().fill_(-2);
            }
            const Tensor labels = (at::special_ndtr(y) * options.targets).floor();
            return perturbed(model, classes ? Batch{x, labels} : with_intervals(x, y, true, rng), rng);
          }};
}

template <class Network>
FusedCase image_case(std::string name, const typename Network::Options& options) {
  const auto make = [=](Rng& rng) {
    const Tensor pixels =
        (100 + 150 * random_rows(rng, options.height * options.width)).round().clamp(0, 255);
    return perturbed(std::make_shared<Network>(options, rng), {pixels}, rng);
  };
  return {std::move(name), make, 1e-4};
}

inline std::vector<FusedCase> fused_cases() {
  using enum Coupling;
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
      mdn_case("MdnSiluRamps", {5, 1, 2, {19, 7}, silu, diagonal, {3, 6}}),
      {"MdnExtremeScales", extreme_mdn},
      rate_case<MdnImpl>("MdnCounts", {3, 1, 3, {8}, tanh}, true, 2),
      rate_case<MdnImpl>("MdnNearlyPoisson", {3, 1, 1, {8}, tanh}, true, -5),
      rate_case<MdnImpl>("MdnAmounts", {3, 1, 3, {8}, tanh}, false, 3),
      rate_case<BnnImpl>("BnnCounts", {4, 1, 50, BnnMethod::ensemble, {9}, tanh}, true),
      rate_case<BnnImpl>("BnnAmounts", {4, 1, 50, BnnMethod::ensemble, {9}, tanh, Noise::constant}, false),
      bnn_case("BnnMeanField", {13, 1, 50, BnnMethod::vi, {50}, relu, Noise::constant, 1}),
      bnn_case("BnnMeanFieldTiny", {2, 1, 20, BnnMethod::vi, {6}, tanh}),
      bnn_case("BnnMeanFieldWide", {68, 2, 300, BnnMethod::vi, {132, 40}, silu}),
      bnn_case("BnnMeanFieldClasses", {5, 3, 40, BnnMethod::vi, {17}, elu}, true),
      bnn_case("BnnMode", {19, 3, 10, BnnMethod::laplace, {21, 9}, silu, Noise::constant}),
      bnn_case("BnnModeWideBinary", {70, 2, 10, BnnMethod::ensemble, {131, 97}, tanh}, true),
      flow_case("FlowAdditiveOdd", {0, 5, {additive, 3, {9}, tanh, 8, Base::logistic}}),
      flow_case("FlowAffineConditional", {3, 4, {affine, 3, {12, 8}, elu}}),
      flow_case("FlowSummary", {3, 3, {spline, 3, {7}, tanh}, {9, 5}}),
      flow_case("FlowSplineLone", {0, 1, {spline, 2, {5}, tanh, 3}}),
      flow_case("FlowSplineCaps", {2, 1, {spline, 2, {7}, tanh}}, 1, true),
      flow_case("FlowLogisticCaps", {2, 1, {affine, 2, {7}, tanh, 8, Base::logistic}}, 1, true),
      flow_case("FlowCapsOfSeveral", {2, 2, {spline, 2, {7}, tanh}}, 1, true),
      flow_case("FlowSplineTails", {2, 3, {spline, 2, {7}, tanh, 5}}, 6),
      logistic_case("LogisticBinary", {.inputs = 37, .rows = 50, .prior_std = 0.7, .intercept_std = 3}),
      logistic_case("LogisticFarLogits",
                    {.inputs = 2, .rows = 611, .intercept_std = std::nullopt, .samples = 3}, 100),
      logistic_case("LogisticClasses", {.inputs = 17, .classes = 4, .rows = 20}),
      logistic_case("LogisticWideClasses", {.inputs = 63, .classes = 12, .rows = 20, .intercept_std = 0.2}),
      logistic_case("LogisticInterceptAlone", {.inputs = 0, .rows = 5, .intercept_std = 0.3, .samples = 1}),
      logistic_case("LogisticManySamples", {.inputs = 3, .classes = 3, .rows = 20, .samples = 11}),
      image_case<VaeImpl>(
          "Vae", {.height = 5, .width = 7, .latents = 3, .hidden = {21, 11}, .prior = Prior::standard}),
      image_case<VaeImpl>("VaeWideAligned", {.height = 12,
                                             .width = 12,
                                             .latents = 8,
                                             .hidden = {200, 72},
                                             .activation = elu,
                                             .prior = Prior::standard}),
      image_case<VaeImpl>(
          "VaeFlowPrior",
          {.height = 3, .width = 3, .latents = 3, .hidden = {9}, .activation = tanh, .prior = Prior::flow}),
      image_case<ImageFlowImpl>("ImagesNice", {1, 3, 7, {additive, 2, {10}, tanh}}),
      image_case<ImageFlowImpl>("ImagesRealNvp", {1, 4, 5, {affine, 2, {10}, tanh}}),
  };
}

}  // namespace credence::test
