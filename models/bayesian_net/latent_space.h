#pragma once

#include "credence/models/bayesian_net/bayesian_net.h"

namespace credence {

/// A model together with the data that it is conditioned on.
struct Conditioned {
  Model model;
  Observations observed;
};

/// Lays out all of a model's latents as one vector of unconstrained ("free") numbers, on which samplers and
/// automatic posteriors work. The model is run for one value of each latent at a time, so it need not
/// broadcast, and `group_ndims` does not matter.
class LatentSpace {
 public:
  /// Runs the model once to find its latents. Throws `std::invalid_argument` if there is none, if one is
  /// discrete, or if an observation is outside its node's support.
  explicit LatentSpace(const Conditioned& problem);

  /// Returns the length of the unconstrained vector.
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Returns the latents' names, in their order in the vector.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  using Named = std::vector<std::pair<std::string, Tensor>>;
  /// One run of the model at an unconstrained vector.
  struct Evaluation {
    /// This is the joint log density of the vector and the data, as a float64 scalar.
    Tensor log_joint;
    /// These add up to it: the log-Jacobians of the maps onto the latents' supports, and the nodes' log
    /// densities.
    Named terms;
    /// These are the constrained value of each latent, and then of each deterministic node.
    Named values;
  };

  /// Runs the model at `free` [size]. `problem` may hold another batch of data than the constructor's did.
  [[nodiscard]] Evaluation evaluate(const Conditioned& problem, const Tensor& free) const;
  /// These give its parts.
  [[nodiscard]] Tensor log_joint(const Conditioned& problem, const Tensor& free) const {
    return evaluate(problem, free).log_joint;
  }
  [[nodiscard]] Named values(const Conditioned& problem, const Tensor& free) const {
    return evaluate(problem, free).values;
  }

  /// Runs the model with its latents' constrained values taken from one vector, in the order of `names`.
  [[nodiscard]] BayesianNet run_with(const Conditioned& problem, const Tensor& values) const;
  /// Returns the unconstrained vector of some latents' values, with NaN for the others. Throws
  /// `std::invalid_argument`, naming the node, if a value is not strictly inside its support.
  [[nodiscard]] Tensor free_of(const Conditioned& problem, const Observations& values) const;

  /// Returns a space in which normal latents with a latent scale are drawn as far towards the non-centred
  /// form as suits these draws [draws, values], which are laid out as for `run_with`. Returns nothing if all
  /// are best as they are.
  [[nodiscard]] std::optional<LatentSpace> recentered(const Conditioned& problem, const Tensor& draws) const;

 private:
  /// Says where a latent lies among the unconstrained numbers and among the values, and gives its dtype and
  /// device.
  struct Latent {
    std::int64_t first;
    Shape shape;
    std::int64_t first_value;
    Shape value_shape;
    at::TensorOptions options;
    /// If set, it is the share of its distribution's location and log scale that each number is measured by:
    /// 0 for the centred form, and 1 for the non-centred one.
    Tensor relative{};

    [[nodiscard]] Mapped constrain(const Support& support, const Tensor& free) const;
    [[nodiscard]] Tensor unconstrain(const Support& support, const Tensor& value) const;
  };

  [[nodiscard]] const Latent& latent(const std::string& name) const;
  BayesianNet run(const Conditioned& problem, const BayesianNet::Filler& fill) const;

  std::vector<std::string> names_;
  Observations checked_;
  std::map<std::string, Latent> latents_;
  std::int64_t size_ = 0;
  mutable Rng unused_{0};
};

}  // namespace credence
