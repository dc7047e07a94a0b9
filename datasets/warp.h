#pragma once
// The increasing maps that lie between a target and a model's variable, each with its inverse. Every one is a
// template for a double or a tensor, so that fitting, tables, single rows and the export share its formula.

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

namespace credence::warps {

/// How far from a bound `confine` still bends, in standard deviations of the target.
inline constexpr double kEdgeWidth = 0.05;

inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
inline double relu(double x) { return std::max(x, 0.0); }

template <class T>
T between(const T& x, const T& low, const T& high) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::clamp(x, low, high);
  } else {
    return x.clamp(low, high);
  }
}

/// asinh(u) from `low` to `high`, where the data end. Past them it goes straight on, so that its inverse
/// never explodes.
template <class T>
T compress(const T& u, const T& low, const T& high) {
  using std::asinh, std::sqrt;
  const T inside = between(u, low, high);
  return asinh(inside) + (u - inside) / sqrt(1 + inside * inside);
}

/// The inverse of `compress`.
template <class T>
T expand(const T& w, const T& low, const T& high) {
  using std::asinh, std::exp;
  const T inside = between<T>(w, asinh(low), asinh(high));
  // sinh(inside) + (w - inside) cosh(inside), by the one function here that LibTorch has a fast kernel for.
  const T rising = exp(inside);
  const T falling = 1 / rising;
  return 0.5 * (rising - falling + (w - inside) * (rising + falling));
}

/// Maps all numbers to those strictly between `floor` and `ceiling`, which may be infinite. Away from both it
/// is the identity.
template <class T>
T confine(const T& z, const T& floor, const T& ceiling) {
  return z + kEdgeWidth * (softplus((floor - z) / kEdgeWidth) - softplus((z - ceiling) / kEdgeWidth));
}

/// The inverse of `confine`. A value on a bound or past it counts as just inside.
template <class T>
T release(const T& v, const T& floor, const T& ceiling) {
  using std::expm1, std::log;
  constexpr double kNearest = 1e-6;
  const T inside = between<T>(v, floor + kNearest, ceiling - kNearest);
  return inside +
         kEdgeWidth * log(expm1((floor - inside) / kEdgeWidth) / expm1((inside - ceiling) / kEdgeWidth));
}

/// The piecewise-linear map through the points (`from`, `to`), both increasing. It has slope 1 before the
/// first point, and keeps its last slope after the last. Swapping the lists gives its inverse.
template <class T>
T piecewise(const T& z, const std::vector<T>& from, const std::vector<T>& to) {
  if (from.empty()) return z;
  const auto slope = [&](std::size_t k) { return (to[k + 1] - to[k]) / (from[k + 1] - from[k]); };
  T result = z + (to[0] - from[0]);
  for (std::size_t k = 0; k + 1 < from.size(); ++k)
    result = result + (k == 0 ? slope(k) - 1 : slope(k) - slope(k - 1)) * relu(z - from[k]);
  return result;
}

}  // namespace credence::warps
