#pragma once
// Hamiltonian dynamics, and the two ways of taking a step with them. Not part of the public interface.

#include "credence/training/samplers/draws.h"

namespace credence::samplers {

/// The position is x itself. The momentum and the gradient are in coordinates where the mass is the identity.
struct Point {
  explicit Point(Vector position = {}) : x(std::move(position)), momentum(x.size()), gradient(x.size()) {}

  [[nodiscard]] double energy() const {
    const double total = 0.5 * dot(momentum, momentum) - log_density;
    return std::isnan(total) ? INFINITY : total;
  }

  Vector x, momentum, gradient;
  double log_density = 0;
};

class Hamiltonian {
 public:
  Hamiltonian(LogDensity density, std::size_t size)
      : density_(std::move(density)), root_(size, 1), raw_(size) {}

  /// The inverse mass is `root` times its transpose: a diagonal, or a row-major lower triangle [size, size].
  /// Points must then be evaluated again.
  void set_root(Vector root) { root_ = std::move(root); }

  void evaluate(Point& point);
  void leapfrog(Point& point, double step);

  /// Doubles or halves `step` until one leapfrog is accepted about 80% of the time.
  double reasonable_step(const Point& from, double step, Random& random);

  /// Hamiltonian Monte Carlo (Neal, 2011). The step varies at random, so that no trajectory closes on itself.
  Transition hmc(Point& point, double step, int leapfrogs, Random& random);

  /// The no-U-turn sampler (Hoffman and Gelman, 2014), with multinomial draws (Betancourt, 2017).
  Transition nuts(Point& point, double step, int max_depth, Random& random);

  [[nodiscard]] std::int64_t gradients() const { return gradients_; }

 private:
  /// A stretch of a trajectory, with the momenta at its two ends and their sum along it.
  struct Tree {
    Vector first, last, sum;
    Point proposal;
    double log_weight = 0;
  };

  /// What one transition of NUTS shares.
  struct Walk {
    Point* edge;
    double step;
    double first_energy;
    Random& random;
    Transition& report;
  };

  /// False if the tree turned back or diverged.
  bool build(int depth, Tree& tree, const Walk& walk);
  static bool join(Tree& tree, Tree& next, bool favours_next, Random& random);

  LogDensity density_;
  Vector root_, raw_;
  std::int64_t gradients_ = 0;
  // Kept from step to step, so that none allocates.
  Point ends_[2];
  std::vector<Tree> trees_;
};

}  // namespace credence::samplers
