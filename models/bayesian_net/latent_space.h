#pragma once

#include "credence/models/bayesian_net/bayesian_net.h"

namespace credence {

/// A model and its data.
struct Conditioned {
  Model model;
  Observations observed;
};

/// All of a model's latents as one vector of free numbers, on which samplers and automatic posteriors work.
/// The model is run for one value of each latent at a time, so it need not broadcast, and `group_ndims` does
/// not matter.
class LatentSpace {
 public:
  /// Runs the model once, to find them. Throws `std::invalid_argument` if there is none, if one is discrete,
  /// or if an observation is outside its node's support.
  explicit LatentSpace(const Conditioned& problem);

  [[nodiscard]] std::int64_t size() const { return size_; }

  /// The log density of `free` [size] and the data, as a scalar. `problem` may have another batch of data.
  [[nodiscard]] Tensor log_joint(const Conditioned& problem, const Tensor& free) const;
  /// Each latent's value there, and then each deterministic node's.
  [[nodiscard]] std::vector<std::pair<std::string, Tensor>> values(const Conditioned& problem,
                                                                   const Tensor& free) const;

 private:
  struct Latent {
    std::int64_t first;
    Shape shape;
    at::TensorOptions options;
  };

  BayesianNet run(const Conditioned& problem, const Tensor& free, std::vector<Tensor>& log_dets) const;

  Observations checked_;
  std::map<std::string, Latent> latents_;
  std::int64_t size_ = 0;
  mutable Rng unused_{0};
};

}  // namespace credence
