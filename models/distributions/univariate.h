#pragma once
// What the distributions of single numbers share. Each has log density -inf outside its support. A moment
// that does not exist is NaN, or infinite if it diverges.

#include "credence/models/distributions/support.h"

namespace credence {

/// A tensor, or a number that takes the shape, dtype and device of the tensors beside it. Only a number's
/// range is checked, since a tensor's would have to wait for its device.
struct Parameter {
  Parameter(Tensor given) : tensor(std::move(given)) {}  // NOLINT(google-explicit-constructor)
  Parameter(double given) : number(given) {}             // NOLINT(google-explicit-constructor)

  [[nodiscard]] bool is_number() const { return !tensor.defined(); }
  /// Throws `std::invalid_argument` if it is a number that is not.
  [[nodiscard]] const Parameter& positive(std::string_view name) const;
  /// A number becomes a tensor of the shape of `like`, or with no `like` a float64 scalar.
  [[nodiscard]] Tensor or_like(const Tensor& like) const;

  Tensor tensor;
  double number = 1;
};

/// One over a scale, made by `rate`.
struct Rate {
  Parameter value;
};
inline Rate rate(Parameter value) { return {std::move(value)}; }

/// Holds parameters that are broadcast to one shape.
class Univariate {
 public:
  [[nodiscard]] Shape batch_shape() const { return parameters_[0].sizes().vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }

 protected:
  Univariate(std::initializer_list<Parameter> parameters);

  [[nodiscard]] const Tensor& parameter(std::size_t i) const { return parameters_[i]; }
  /// The value as floating point, once its shape is found to match.
  [[nodiscard]] Tensor checked(const Tensor& value) const;
  /// A parameter in the shape of the draws.
  [[nodiscard]] Tensor for_draws(at::IntArrayRef sample_shape, std::size_t i = 0) const {
    return with_sample_axes(parameters_[i], sample_shape);
  }
  [[nodiscard]] Tensor constant(double value) const { return at::full_like(parameters_[0], value); }

 private:
  std::vector<Tensor> parameters_;
};

inline Tensor only_where(const Tensor& inside, const Tensor& log_prob) {
  return at::where(inside, log_prob, -HUGE_VAL);
}

/// Gamma(shape, 1) draws, with implicit reparameterization gradients (Figurnov et al., 2018).
inline Tensor draw_gamma(const Tensor& shape, Rng& rng) {
  return at::_standard_gamma(shape.contiguous(), rng.generator(shape.device()));
}

}  // namespace credence
