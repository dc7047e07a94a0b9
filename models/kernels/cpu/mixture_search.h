#pragma once
// The quantiles and modes of Gaussian mixtures, which have no closed form. A lane solves one mixture.

#include "credence/models/kernels/cpu/support.h"
#include "credence/models/kernels/cpu/tile.h"
#include "credence/models/kernels/special.h"

namespace credence::kernels::cpu::CREDENCE_ISA {

/// The mixtures of `kLanes` consecutive rows, one in each lane. Lanes past the last row repeat it.
struct MixtureLanes {
  explicit MixtureLanes(const Mixtures& mixtures)
      : all(mixtures),
        entries(all.full ? all.targets * all.targets : all.targets),
        log_height(all.components),
        mean(all.components * all.targets),
        precision(all.components * entries) {}

  void load(std::int64_t first_row) {
    first = first_row;
    const auto copy = [&](const float* from, int width, const Scratch& to) { fetch(from, width, width, to); };
    copy(all.log_height, all.components, log_height);
    copy(all.mean, all.components * all.targets, mean);
    copy(all.precision, all.components * entries, precision);
  }

  /// Reads the first `count` columns of a row-major array.
  void fetch(const float* from, std::int64_t width, int count, const Scratch& to) const {
    for (int i = 0; i < kLanes; ++i) {
      const float* row = from + min(first + i, all.rows - 1) * width;
      for (int j = 0; j < count; ++j) to[j][i] = row[j];
    }
  }

  /// Writes column `j` of a row-major array.
  void store(Vec value, float* to, std::int64_t width, std::int64_t j) const {
    for (int i = 0; i < kLanes && first + i < all.rows; ++i) to[(first + i) * width + j] = value[i];
  }

  const Mixtures& all;
  int entries;  ///< The count of numbers in one component's precision.
  std::int64_t first = 0;
  Scratch log_height, mean, precision;
};

/// Finds the quantile with `mass` below it by Newton's method, kept inside a shrinking bracket. The
/// components' own quantiles, `score` standard deviations from their means, give the first bracket. `sign` is
/// -1 to solve the mirror image, so that an upper tail's `mass` keeps its digits.
inline Vec solve_quantile(const MixtureLanes& m, const Scratch& weight, const Scratch& inverse_std, Vec sign,
                          Vec mass, Vec score) {
  Vec low = splat<Vec>(kInfinity);
  Vec high = -low;
  Vec x{};
  for (int k = 0; k < m.all.components; ++k) {
    const Vec own = sign * (m.mean[k] + score / inverse_std[k]);
    low = min(low, own);
    high = max(high, own);
    x += weight[k] * own;
  }
  Vec last_step = high - low;
  IntVec active = last_step > 0.0F;
  for (int iteration = 0; iteration < 64 && any(active); ++iteration) {
    Vec excess = -mass;
    Vec density{};
    for (int k = 0; k < m.all.components; ++k) {
      const Vec z = (x - sign * m.mean[k]) * inverse_std[k];
      const Vec gaussian = weight[k] * exp(-0.5F * z * z);
      const Vec tail = gaussian * scaled_normal_tail(abs(z));
      excess += z < 0.0F ? tail : weight[k] - tail;
      density += 0.398942280F * gaussian * inverse_std[k];
    }
    low = excess < 0.0F ? x : low;
    high = excess < 0.0F ? high : x;
    const Vec newton = x - excess / density;
    const IntVec trusted = newton >= low && newton <= high && abs(newton - x) < 0.8F * last_step;
    const IntVec close = abs(excess) < 4e-6F * mass;
    const Vec next = trusted ? newton : close ? x : 0.5F * (low + high);
    last_step = abs(next - x);
    x = active ? next : x;
    active = active && !close && last_step > 0.0F;
  }
  return sign * x;
}

inline void quantiles(const Mixtures& mixtures, std::span<const double> levels, const double* scores,
                      float* to) {
  const FlushDenormals flush;
  MixtureLanes m(mixtures);
  const Scratch weight(mixtures.components);
  const Scratch inverse_std(mixtures.components);
  const auto count = static_cast<std::int64_t>(levels.size());
  for (std::int64_t first = 0; first < mixtures.rows; first += kLanes) {
    m.load(first);
    for (int k = 0; k < mixtures.components; ++k) {
      inverse_std[k] = sqrt(m.precision[k]);
      weight[k] = exp(m.log_height[k] + kHalfLog2Pi) / inverse_std[k];
    }
    // A single row fills all the lanes, so they can take a level each.
    const bool is_alone = mixtures.rows == 1;
    for (std::int64_t q = 0; q < count; q += is_alone ? kLanes : 1) {
      Vec sign{}, mass{}, score{};
      for (int i = 0; i < kLanes; ++i) {
        const std::int64_t own = is_alone ? min(q + i, count - 1) : q;
        sign[i] = levels[own] > 0.5 ? -1 : 1;
        mass[i] = static_cast<float>(min(levels[own], 1 - levels[own]));
        score[i] = static_cast<float>(scores[own]);
      }
      const Vec found = solve_quantile(m, weight, inverse_std, sign, mass, score);
      m.store(found, to, count, q);
      for (int i = 1; is_alone && i < kLanes && q + i < count; ++i) to[q + i] = found[i];
    }
  }
}

/// The fixed-point iteration of Carreira-Perpinan (2000): step to the mean of the components, each weighted
/// by its responsibility times its precision.
class ModeFinder {
 public:
  explicit ModeFinder(const MixtureLanes& mixtures)
      : m_(mixtures),
        d_(m_.all.targets),
        x_(d_),
        step_(d_),
        diagonal_(d_),
        responsibility_(m_.all.components),
        slopes_(m_.all.components * d_),
        matrix_(m_.entries) {}

  void climb(const Climb& job, int start) {
    m_.fetch(job.location + start * d_, job.starts * d_, d_, x_);
    IntVec active = Vec{} == 0.0F;
    for (int iteration = 0; iteration < job.iterations && any(active); ++iteration) {
      weigh();
      if (job.jacobian != nullptr) add_jacobian(job.jacobian);
      for (int j = 0; j < d_; ++j)
        diagonal_[j] = active ? matrix_[m_.all.full ? j * d_ + j : j] : diagonal_[j];
      solve();
      Vec moved{};
      for (int j = 0; j < d_; ++j) {
        moved += step_[j] * step_[j] * diagonal_[j];
        x_[j] += active ? step_[j] : Vec{};
      }
      active = active && moved > 1e-11F;
    }
    for (int j = 0; j < d_; ++j) {
      m_.store(x_[j], job.location, job.starts * d_, start * d_ + j);
      m_.store(diagonal_[j], job.precision, job.starts * d_, start * d_ + j);
    }
  }

 private:
  /// Sets `matrix_` to the responsible components' precision and `step_` to the gradient of the log density.
  void weigh() {
    const int components = m_.all.components;
    const int band = m_.all.full ? d_ : 1;
    Vec top = splat<Vec>(-kInfinity);
    for (int k = 0; k < components; ++k) {
      Vec log_joint = m_.log_height[k];
      for (int j = 0, at = k * d_; j < d_; ++j, ++at) {
        Vec slope{};
        for (int b = 0, l = m_.all.full ? 0 : j; b < band; ++b, ++l) {
          slope += m_.precision[at * band + b] * (m_.mean[k * d_ + l] - x_[l]);
        }
        slopes_[at] = slope;
        log_joint -= 0.5F * slope * (m_.mean[at] - x_[j]);
      }
      responsibility_[k] = log_joint;
      top = max(top, log_joint);
    }
    Vec sum{};
    for (int k = 0; k < components; ++k) sum += responsibility_[k] = exp(responsibility_[k] - top);
    const Vec normalizer = 1.0F / sum;
    const auto average = [&](const Scratch& from, int width, const Scratch& to) {
      for (int i = 0; i < width; ++i) {
        Vec total{};
        for (int k = 0; k < components; ++k) total += responsibility_[k] * from[k * width + i];
        to[i] = total * normalizer;
      }
    };
    average(slopes_, d_, step_);
    average(m_.precision, m_.entries, matrix_);
  }

  /// Adds the slope and the curvature of the warp's term -log cosh(w) to `step_` and `matrix_`.
  void add_jacobian(const float* jacobian) {
    for (int j = 0; j < d_; ++j, jacobian += 4) {
      const Vec w = jacobian[0] + jacobian[1] * x_[j];
      const Vec gain = w > jacobian[2] && w < jacobian[3] ? splat<Vec>(jacobian[1]) : Vec{};
      const Vec slope = gain * tanh(w);
      step_[j] -= slope;
      matrix_[m_.all.full ? j * d_ + j : j] += gain * gain - slope * slope;
    }
  }

  /// Divides `step_` by `matrix_`, which is positive definite and needs no pivoting.
  void solve() {
    if (!m_.all.full) {
      for (int j = 0; j < d_; ++j) step_[j] /= matrix_[j];
      return;
    }
    for (int j = 0; j < d_; ++j) {
      // Rounding can cancel the pivot of a very thin component; a larger one only shortens the step.
      matrix_[j * d_ + j] = max(matrix_[j * d_ + j], 1e-6F * diagonal_[j]);
      for (int i = j + 1; i < d_; ++i) {
        const Vec factor = matrix_[i * d_ + j] / matrix_[j * d_ + j];
        for (int l = j + 1; l < d_; ++l) matrix_[i * d_ + l] -= factor * matrix_[j * d_ + l];
        step_[i] -= factor * step_[j];
      }
    }
    for (int j = d_; j-- > 0;) {
      for (int l = j + 1; l < d_; ++l) step_[j] -= matrix_[j * d_ + l] * step_[l];
      step_[j] /= matrix_[j * d_ + j];
    }
  }

  const MixtureLanes& m_;
  int d_;
  // `x_`, `step_` and the diagonal of `matrix_` are [d]. For each component, `responsibility_` [K] is
  // unnormalized, and `slopes_` [K, d] is the gradient of its log density.
  Scratch x_, step_, diagonal_, responsibility_, slopes_, matrix_;
};

inline void climb(const Mixtures& mixtures, const Climb& job) {
  const FlushDenormals flush;
  MixtureLanes lanes(mixtures);
  ModeFinder finder(lanes);
  for (std::int64_t first = 0; first < mixtures.rows; first += kLanes) {
    lanes.load(first);
    for (int start = 0; start < job.starts; ++start) finder.climb(job, start);
  }
}

}  // namespace credence::kernels::cpu::CREDENCE_ISA
