#pragma once
// All that a sampler sees of a model. Nothing in this folder knows tensors.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "credence/models/kernels/random.h"

// Compiles a function for each width of SIMD vector, of which the loader picks the processor's.
#if defined(__x86_64__) && !defined(__clang__)
#define CREDENCE_VECTORIZED \
  __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define CREDENCE_VECTORIZED
#endif

namespace credence {

/// A vector of plain numbers, such as a position or a gradient.
using Vector = std::vector<double>;

/// Returns log p(x), up to a constant, and writes its gradient. Each chain works on a copy, so a function may
/// keep working memory in its captures. Outside the support it returns -inf or NaN.
using LogDensity = std::function<double(std::span<const double> x, std::span<double> gradient)>;

namespace samplers {

/// A seeded source of random numbers. It uses none of the standard library's distributions, whose draws
/// differ between implementations.
class Random {
 public:
  explicit Random(std::uint64_t seed) : key_(kernels::derive(seed, 0)) {}

  /// Returns a uniform draw strictly between 0 and 1.
  double uniform() { return (static_cast<double>(kernels::derive(key_, count_++) >> 12U) + 0.5) * 0x1p-52; }

  /// Returns a standard normal draw, by the Box-Muller transform.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * M_PI * uniform());
  }

 private:
  std::uint64_t key_;
  std::uint64_t count_ = 0;
};

/// Returns the inner product over the length of `a`. `b` may be longer.
inline double dot(std::span<const double> a, std::span<const double> b) {
  // Separate sums can share a SIMD vector, which one running sum cannot.
  constexpr std::size_t kSums = 8;
  using Sums = double __attribute__((vector_size(4 * kSums)));
  double sum = 0;
  std::size_t i = 0;
  if (a.size() >= kSums) {
    Sums low{}, high{}, x[2], y[2];
    for (; i + kSums <= a.size(); i += kSums) {
      for (std::size_t half = 0; half < 2; ++half) {
        __builtin_memcpy(&x[half], &a[i + half * kSums / 2], sizeof(Sums));
        __builtin_memcpy(&y[half], &b[i + half * kSums / 2], sizeof(Sums));
      }
      low += x[0] * y[0];
      high += x[1] * y[1];
    }
    low += high;
    sum = (low[0] + low[2]) + (low[1] + low[3]);
  }
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

inline double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// Returns the sample variance.
inline double variance_of(std::span<const double> values) {
  const double mean = mean_of(values);
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus{},
                               [=](double x) { return (x - mean) * (x - mean); }) /
         static_cast<double>(values.size() - 1);
}

/// Adds `factor` times `from` to `to`.
inline void add_scaled(std::span<double> to, double factor, std::span<const double> from) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

/// Returns log(exp(a) + exp(b)) without overflow.
inline double log_add(double a, double b) {
  return std::isinf(std::max(a, b)) ? std::max(a, b)
                                    : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

}  // namespace samplers
}  // namespace credence
