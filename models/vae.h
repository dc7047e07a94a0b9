#pragma once

#include "credence/models/bayesian_net/variational.h"
#include "credence/models/bijectors/coupling_flow.h"
#include "credence/models/interfaces/image_model.h"
#include "credence/models/layers/conv_stack.h"

namespace credence {

/// Says whether a VAE's encoder and decoder are dense or convolutional networks.
enum class Architecture : std::uint8_t { dense, conv };
/// Says whether a VAE's prior is the standard normal or a learned coupling flow.
enum class Prior : std::uint8_t { standard, flow };

/// These return the names by which options spell the values, in their order.
constexpr auto option_names(Architecture /*kind*/) { return std::array{"dense", "conv"}; }
constexpr auto option_names(Prior /*kind*/) { return std::array{"standard", "flow"}; }

/// The size of the images, and the architecture and objective of a `Vae`.
struct VaeOptions {
  std::int64_t channels = 1, height = 28, width = 28;
  std::int64_t latents = 32;
  Architecture architecture = Architecture::dense;
  std::vector<std::int64_t> hidden{500, 500};
  Activation activation = Activation::elu;
  std::int64_t filters = 32;
  Prior prior = Prior::flow;
  std::int64_t importance_samples = 1;

  /// Calls `option` with the name, field and description of each option that a user can set.
  void visit(auto&& option) {
    option("latents", latents, "Size of the latent vector");
    option("architecture", architecture, "dense or conv");
    option("hidden", hidden, "For dense: widths of the encoder's hidden layers, which the decoder mirrors");
    option("activation", activation, "For dense: relu, tanh or elu");
    option("filters", filters, "For conv: channels at half the image's size");
    option("prior", prior, "standard or flow");
    option("importance_samples", importance_samples,
           "1 trains the ELBO, and more the importance-weighted bound");
  }
};

/// A variational autoencoder (Kingma and Welling, 2014): z ~ prior, x ~ Bernoulli(decoder(z)), and a normal
/// q(z | x). Each use of an image draws its pixels afresh, as 1 with probability level / 255.
class VaeImpl final : public ImageModel {
 public:
  using Options = VaeOptions;

  VaeImpl(const VaeOptions& options, Rng rng);

  /// Returns q(z | x), with batch shape [rows, latents], for binary images x [rows, pixels].
  [[nodiscard]] Normal posterior(const Tensor& x) const;
  /// Draws `samples` latents for each image from `posterior` and scores them. The log weights are
  /// [samples, rows].
  [[nodiscard]] Elbo bound(const Tensor& x, const Normal& posterior, std::int64_t samples, Rng& rng) const;

  Tensor loss(const Batch& batch, Rng& rng) override;
  /// Returns a plan only for dense networks with one importance sample.
  std::optional<kernels::Plan> plan(const Batch& data) const override;
  bool capturable(const Batch& /*data*/) const override { return true; }

  bool has_grey_levels() const override { return false; }
  /// Takes the samples a few at a time, so its memory does not grow with their number.
  Tensor log_prob(const Tensor& pixels, std::int64_t samples, Rng& rng) const override;
  std::int64_t default_samples() const override { return 1000; }
  /// Returns "elbo", estimated from one sample.
  std::map<std::string, Tensor> other_scores(const Tensor& pixels, Rng& rng) const override;

  std::int64_t latents() const override { return options_.latents; }
  Tensor encode(const Tensor& pixels) const override { return posterior(pixels / 255).mean(); }
  /// Returns the mean image, as 255 times each pixel's probability.
  Tensor decode(const Tensor& latents) const override { return 255 * logits_of(latents).sigmoid(); }
  Tensor draw_latents(const Tensor& like, Rng& rng) const override;

 private:
  [[nodiscard]] std::int64_t pixel_count() const {
    return options_.channels * options_.height * options_.width;
  }
  [[nodiscard]] Tensor logits_of(const Tensor& z) const;
  /// Adds everything after the encoder to a plan. `code` holds the posterior's means and then its log scales.
  void plan_from_code(PlanBuilder& builder, kernels::Slot x, kernels::Slot code, bool closed_form_kl) const;
  [[nodiscard]] Tensor fused_log_prob(const Tensor& x, std::int64_t samples, Rng& rng) const;

  VaeOptions options_;
  DenseStack encoder_{nullptr}, decoder_{nullptr};
  std::shared_ptr<ConvEncoder> conv_encoder_;
  std::shared_ptr<ConvDecoder> conv_decoder_;
  CouplingFlow prior_{nullptr};
};
TORCH_MODULE(Vae);

}  // namespace credence
