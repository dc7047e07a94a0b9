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

  /// Returns whether it was given as a number, and not as a tensor.
  [[nodiscard]] bool is_number() const { return !tensor.defined(); }
  /// Returns itself, but throws `std::invalid_argument` with that name if it is a number that is not
  /// positive.
  [[nodiscard]] const Parameter& positive(std::string_view name) const;
  /// Returns it as a tensor with the shape, dtype and device of `like`. If `like` is undefined, a number
  /// becomes a float64 scalar, and a tensor of integers becomes float32.
  [[nodiscard]] Tensor or_like(const Tensor& like) const;

  Tensor tensor;
  double number = 1;
};

/// A rate, which is one over a scale. The type keeps a scale from being passed by mistake.
struct Rate {
  Parameter value;
};
/// Marks a tensor or a number as a `Rate`.
inline Rate rate(Parameter value) { return {std::move(value)}; }

/// The log of a rate, as a regression gives it. A density by it stays finite where the rate would round to
/// zero.
struct LogRate {
  Tensor value;
};
/// Marks a tensor as a `LogRate`.
inline LogRate log_rate(Tensor value) { return {std::move(value)}; }

/// The base of the distributions of single numbers. It broadcasts their parameters to the batch shape, and
/// each derived class has an accessor for every parameter that returns it as [batch...].
class Univariate {
 public:
  [[nodiscard]] Shape batch_shape() const { return parameters_[0].sizes().vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }

 protected:
  Univariate(std::initializer_list<Parameter> parameters);

  /// Returns parameter `i`, in the order in which the constructor got them.
  [[nodiscard]] const Tensor& parameter(std::size_t i) const { return parameters_[i]; }
  /// Returns the value as floating point. Throws `std::invalid_argument` if its shape does not match the
  /// batch.
  [[nodiscard]] Tensor checked(const Tensor& value) const;
  /// Returns parameter `i` as a view of shape [sample..., batch...].
  [[nodiscard]] Tensor for_draws(at::IntArrayRef sample_shape, std::size_t i = 0) const {
    return with_sample_axes(parameters_[i], sample_shape);
  }
  /// Returns a tensor [batch...] that is filled with `value`.
  [[nodiscard]] Tensor constant(double value) const { return at::full_like(parameters_[0], value); }

 private:
  std::vector<Tensor> parameters_;
};

/// Returns `log_prob` where `inside` is true, and -inf elsewhere.
inline Tensor only_where(const Tensor& inside, const Tensor& log_prob) {
  return at::where(inside, log_prob, -HUGE_VAL);
}

/// Returns a Gamma(shape, 1) draw for each element, with implicit reparameterization gradients (Figurnov et
/// al., 2018).
inline Tensor draw_gamma(const Tensor& shape, Rng& rng) {
  return at::_standard_gamma(shape.contiguous(), rng.generator(shape.device()));
}

}  // namespace credence
