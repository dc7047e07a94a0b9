#pragma once
// What every distribution has in common. A distribution is a short-lived value that holds tensors.
//
// Shapes follow one law: a value is [sample..., batch..., event...], and `log_prob` returns
// [sample..., batch...].

#include <concepts>
#include <string_view>

#include <ATen/ATen.h>
#include <c10/util/FunctionRef.h>

#include "credence/models/interfaces/rng.h"

namespace credence {

/// The sizes of a tensor's axes.
using Shape = std::vector<std::int64_t>;

/// A batch of independent distributions, of shape `batch_shape()`, over values of shape `event_shape()`.
/// `log_prob` returns a value's log density or log probability in nats. `sample` returns draws with
/// `sample_shape` as their leading axes.
///
/// Where they have a closed form, a distribution also offers `mean()` and `variance()`, each
/// [batch..., event...], and `entropy()` in nats, [batch...]. support.h describes `support()` and
/// `in_support`.
template <class D>
concept Distribution = requires(const D d, const Tensor& value, Rng& rng, at::IntArrayRef sample_shape) {
  { d.batch_shape() } -> std::same_as<Shape>;
  { d.event_shape() } -> std::same_as<Shape>;
  { d.log_prob(value) } -> std::same_as<Tensor>;
  { d.sample(rng, sample_shape) } -> std::same_as<Tensor>;
  // This says whether gradients flow through `sample` to the parameters.
  { D::kReparameterized } -> std::convertible_to<bool>;
};

/// A standard deviation, held as its log. It is made by `stddev` or `log_stddev`, so that a variance cannot
/// be passed by mistake.
struct Scale {
  Tensor log_std;
};
/// Makes a `Scale` from the log of a standard deviation.
inline Scale log_stddev(Tensor log_std) { return {std::move(log_std)}; }
/// Makes a `Scale` from a standard deviation.
inline Scale stddev(const Tensor& std) { return {std.log()}; }
/// Makes a `Scale` from a number. Throws `std::invalid_argument` unless it is positive.
Scale stddev(double std);

/// Unnormalized log probabilities, or log odds for two outcomes. The type keeps probabilities from being
/// passed by mistake.
struct Logits {
  Tensor values;
};
/// Marks a tensor as `Logits`.
inline Logits logits(Tensor values) { return {std::move(values)}; }

/// The result of a map, and the log of the absolute determinant of its Jacobian there.
struct Mapped {
  Tensor value, log_det;
};

/// A mean and a variance, of the same shape.
struct Moments {
  Tensor mean, variance;
};

/// Throws `std::invalid_argument` unless one shape broadcasts to the other. If both had to grow, as [N] and
/// [N, 1] would, the result would pair every row with every other.
void check_broadcast(std::string_view who, at::IntArrayRef a, at::IntArrayRef b);

/// Returns a view of `tensor` that is repeated along new leading axes of `sample_shape`.
Tensor with_sample_axes(const Tensor& tensor, at::IntArrayRef sample_shape);

/// Returns a view of `tensor` that is repeated `size` times along a new axis at `axis`.
Tensor with_axis(const Tensor& tensor, std::int64_t axis, std::int64_t size);

/// Returns x / sqrt(1 + (x / bound)^2), a smooth clamp that is the identity near zero and never passes the
/// bound.
inline Tensor bounded(const Tensor& x, double bound) { return x * (1 + (x / bound).square()).rsqrt(); }

/// Returns quasi-random points that fill the unit cube evenly, as float64 [count, dimensions] on the device
/// of `like`.
Tensor even_points(const Tensor& like, std::int64_t count, std::int64_t dimensions);

/// Returns `compute()`, and tells the compiler of densities that it is the function `name` of those
/// arguments, which has a block with its own derivatives. Elsewhere it costs nothing.
Tensor density_node(const char* name, std::initializer_list<Tensor> arguments,
                    c10::function_ref<Tensor()> compute);

/// Sums the last `count` axes, which may be none.
Tensor sum_trailing(const Tensor& tensor, std::int64_t count);

}  // namespace credence
