#include "credence/models/distributions/support.h"

namespace credence {
namespace {

/// Returns the places of the elements below the diagonal, in a flattened matrix of that size.
Tensor below_diagonal(std::int64_t size, const Tensor& beside) {
  const Tensor places = at::tril_indices(size, size, -1, beside.options().dtype(at::kLong));
  return places[0] * size + places[1];
}

/// The tanh of each free number is a partial correlation: the share that an element takes of what the earlier
/// ones in its row have left of the row's unit length.
Mapped correlation_factor_of(const Tensor& free) {
  const std::int64_t size = std::lround(0.5 + std::sqrt(0.25 + 2 * static_cast<double>(free.size(-1))));
  const auto as_matrix = [&](const Tensor& below) {
    Shape shape = free.sizes().vec();
    shape.back() = size * size;
    return free.new_zeros(shape)
        .index_copy(-1, below_diagonal(size, free), below)
        .unflatten(-1, {size, size});
  };
  const Tensor log_slope = 2 * (M_LN2 + at::log_sigmoid(2 * free) - free);
  const Tensor log_left = at::constant_pad_nd(as_matrix(log_slope / 2).cumsum(-1), {1, -1});
  return {(as_matrix(free.tanh()) + at::eye(size, free.options())) * log_left.exp(),
          log_slope + log_left.flatten(-2).index_select(-1, below_diagonal(size, free))};
}

}  // namespace

Shape Support::free_shape(Shape value) const {
  if (kind == Kind::simplex || kind == Kind::log_simplex) --value.back();
  if (kind == Kind::correlation_factor) {
    value.pop_back();
    value.back() = value.back() * (value.back() - 1) / 2;
  }
  return value;
}

Mapped Support::constrain(const Tensor& free) const {
  switch (kind) {
    case Kind::real:
      return {free, free.new_zeros({})};
    case Kind::positive:
      return {free.exp(), free};
    case Kind::interval:
      return {lower + (upper - lower) * free.sigmoid(),
              (upper - lower).log() + 2 * at::log_sigmoid(free) - free};
    case Kind::simplex:
    case Kind::log_simplex: {
      const Tensor log_shares = at::constant_pad_nd(free, {0, 1}).log_softmax(-1);
      // `ExpConcrete` gives its density over the differences of the log shares. The unconstrained numbers are
      // those differences, so that case has no Jacobian.
      return kind == Kind::simplex ? Mapped{log_shares.exp(), log_shares}
                                   : Mapped{log_shares, free.new_zeros({})};
    }
    case Kind::above:
      return {lower + free.exp(), free};
    case Kind::below:
      return {upper - free.exp(), free};
    case Kind::ordered:
      return {at::cat({free.slice(-1, 0, 1), free.slice(-1, 1).exp()}, -1).cumsum(-1), free.slice(-1, 1)};
    case Kind::positive_ordered:
      return {free.exp().cumsum(-1), free};
    case Kind::correlation_factor:
      return correlation_factor_of(free);
    default:
      throw std::invalid_argument("no map of free numbers reaches a discrete support");
  }
}

Tensor Support::unconstrain(const Tensor& value) const {
  switch (kind) {
    case Kind::positive:
      return value.log();
    case Kind::interval:
      return ((value - lower) / (upper - value)).log();
    case Kind::simplex:
    case Kind::log_simplex: {
      const Tensor logs = kind == Kind::simplex ? value.log() : value;
      return logs.slice(-1, 0, -1) - logs.slice(-1, -1);
    }
    case Kind::above:
      return (value - lower).log();
    case Kind::below:
      return (upper - value).log();
    case Kind::ordered:
    case Kind::positive_ordered: {
      const Tensor first = value.slice(-1, 0, 1);
      return at::cat({kind == Kind::ordered ? first : first.log(), value.diff().log()}, -1);
    }
    case Kind::correlation_factor: {
      const Tensor left = (1 - value.square().cumsum(-1) + value.square()).sqrt();
      return (value / left).flatten(-2).index_select(-1, below_diagonal(value.size(-1), value)).atanh();
    }
    default:
      return value;
  }
}

Tensor Support::contains(const Tensor& value, Latents latents) const {
  Tensor finite = value.abs() < HUGE_VAL;
  switch (kind) {
    case Kind::positive:
      return finite.logical_and(value >= 0);
    case Kind::interval:
      if (latents.any) return finite;
      check_broadcast("a distribution's value and bounds", value.sizes(), lower.sizes());
      return (value >= lower).logical_and(value <= upper);
    case Kind::simplex:
    case Kind::log_simplex:
      return finite.logical_and(on_simplex(kind == Kind::simplex ? value : value.exp()).unsqueeze(-1));
    case Kind::above:
    case Kind::below:
      return latents.any ? finite : finite.logical_and(kind == Kind::above ? value >= lower : value <= upper);
    case Kind::ordered:
    case Kind::positive_ordered:
      return finite.logical_and(increases(value).unsqueeze(-1))
          .logical_and(value > (kind == Kind::ordered ? -HUGE_VAL : 0));
    case Kind::correlation_factor:
      return on_simplex(value.square())
          .logical_and(value.diagonal(0, -2, -1) > 0)
          .unsqueeze(-1)
          .logical_and(value.triu(1) == 0);
    default:
      return finite;
  }
}

}  // namespace credence
