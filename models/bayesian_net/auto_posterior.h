#pragma once

#include "credence/models/bayesian_net/latent_space.h"
#include "credence/models/bijectors/autoregressive.h"
#include "credence/models/bijectors/planar.h"

namespace credence {

enum class PosteriorFamily : std::uint8_t {
  mean_field,       ///< Independent normals.
  full_covariance,  ///< One normal.
  flow,             ///< The same after inverse autoregressive and planar layers.
};

/// A variational posterior over any `LatentSpace` (Kucukelbir et al., 2017).
class AutoPosterior : public torch::nn::Module {
 public:
  AutoPosterior(std::int64_t size, PosteriorFamily family, Rng rng);

  struct Draws {
    Tensor free;      ///< [count, size]
    Tensor log_prob;  ///< [count]
  };
  [[nodiscard]] Draws sample(Rng& rng, std::int64_t count) const;

  /// Minus the ELBO by one draw, as a loss for the trainer: for minibatches, or a model with weights of its
  /// own.
  [[nodiscard]] Tensor loss(const LatentSpace& space, const Conditioned& problem, Rng& rng) const;

 private:
  Tensor mean_, log_std_, lower_;
  std::vector<std::pair<InverseAutoregressive, Planar>> layers_;
};

}  // namespace credence
