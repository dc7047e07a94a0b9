#pragma once

#include <torch/nn/module.h>

#include "credence/models/distributions/distribution.h"

namespace credence {

/// y = x + u tanh(w . x + b), for vectors [..., size] (Rezende and Mohamed, 2015). As a value, it is a
/// `Bijector` whose parameters broadcast against the input, so an encoder can give each row its own.
struct Planar {
  /// Any numbers: `u` is moved so that the map is invertible, and at zero is the identity.
  Tensor u, w;  ///< [..., size]
  Tensor b;     ///< [..., 1]

  /// Registers parameters with the module, under names that begin with `name`.
  static Planar in(torch::nn::Module& module, const std::string& name, std::int64_t size, Rng& rng);

  [[nodiscard]] Mapped forward(const Tensor& x) const;
  [[nodiscard]] Mapped inverse(const Tensor& y) const;
};

}  // namespace credence
