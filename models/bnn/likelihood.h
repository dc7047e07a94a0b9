#pragma once

#include "credence/models/distributions/multivariate_normal.h"
#include "credence/models/layers/fused.h"

namespace credence {

/// Says whether the noise's scale is an output of the network, which varies with the inputs, or a learned
/// constant.
enum class Noise : std::uint8_t { varying, constant };
/// Returns the names by which options spell the values, in their order.
constexpr auto option_names(Noise /*kind*/) { return std::array{"varying", "constant"}; }

/// The distribution of the targets given a network's outputs [..., rows, outputs]. For classes, the outputs
/// are logits. For numbers, they are the means of independent normals and then, if the noise varies, their
/// log scales.
class Likelihood : public torch::nn::Module {
 public:
  /// Describes the targets and their noise.
  struct Options {
    /// This is the number of target columns.
    std::int64_t targets = 1;
    /// This is the number of classes, or 0 for numeric targets.
    std::int64_t classes = 0;
    Noise noise = Noise::varying;
    /// These are the outputs' leading axes. Each network has its own constant noise.
    Shape networks{};
  };

  Likelihood(const Options& options, Rng& rng);

  /// Returns how many outputs the network needs. Two classes need only one logit.
  [[nodiscard]] std::int64_t outputs() const;
  /// Returns the normal distribution of numeric targets, with mean [..., rows, targets].
  [[nodiscard]] MultivariateNormal normal(const Tensor& outputs) const;
  /// Returns the negative log-likelihood, [..., rows], of a batch of a `DensityModel` or a `ClassModel`.
  Tensor loss(const Tensor& outputs, const Batch& batch, Rng& rng) const;
  /// Adds the same loss to a fused plan, and declares the batch's targets as the plan's next inputs.
  void plan(PlanBuilder& builder, kernels::Slot outputs, const Batch& data) const;

  /// Returns a random vector in the shape of the outputs, whose covariance is their Fisher information.
  Tensor draw_score(const Tensor& outputs, Rng& rng) const;
  /// Returns a change of the outputs with its log scales set to zero, so that it moves only the means or
  /// logits.
  [[nodiscard]] Tensor keeping_noise(const Tensor& change) const;

  /// Returns minus the log prior of a constant noise, or an undefined tensor if it has no prior. After
  /// `become_prior`, the prior is a normal about the earlier log scale. Before that, the variance is
  /// InverseGamma(1, 0.1) if `informed`.
  [[nodiscard]] Tensor noise_penalty(bool informed) const;
  /// Centres the noise's prior on its present value, with the precision that `rows` rows would give.
  void become_prior(double rows);
  /// Whether the network gives the noise's scale.
  [[nodiscard]] bool varies() const { return options_.classes == 0 && options_.noise == Noise::varying; }

 private:
  Options options_;
  // The log scale of a constant noise is [networks..., 1, targets].
  Tensor log_noise_;
  Tensor earlier_log_noise_;
  double earlier_rows_ = 0;
};

}  // namespace credence
