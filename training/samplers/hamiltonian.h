#pragma once
// Hamiltonian dynamics, and the two ways of taking a step with them. Not part of the public interface.

#include <optional>

#include "credence/training/samplers/draws.h"
#include "credence/training/samplers/metric.h"

namespace credence::samplers {

/// A state of the dynamics. The position `x` and `raw_gradient` are in the density's own coordinates. The
/// momentum and `gradient` are in whitened ones, where the mass matrix is the identity.
struct Point {
  explicit Point(Vector position = {})
      : x(std::move(position)), momentum(x.size()), gradient(x.size()), raw_gradient(x.size()) {}

  /// Returns the kinetic energy less the log density, or infinity if that is NaN.
  [[nodiscard]] double energy() const {
    const double total = kinetic - log_density;
    return std::isnan(total) ? INFINITY : total;
  }

  Vector x, momentum, gradient, raw_gradient;
  double log_density = 0, kinetic = 0;
};

/// Simulates Hamiltonian dynamics for a log density, and makes MCMC transitions with them.
class Hamiltonian {
 public:
  /// Starts with the identity as the mass matrix, for a density of `size` numbers.
  Hamiltonian(LogDensity density, std::size_t size)
      : density_(std::move(density)), metric_{Vector(size, 1)} {}

  /// Changes the metric, and the whitened gradient of the evaluated `point` with it.
  void set_metric(Metric metric, Point& point);
  [[nodiscard]] const Metric& metric() const { return metric_; }
  [[nodiscard]] const LogDensity& density() const { return density_; }

  /// Sets the point's log density and whitened gradient from its position.
  void evaluate(Point& point);
  /// Moves an evaluated point by one leapfrog step, which goes back in time if `step` is negative.
  void leapfrog(Point& point, double step);

  /// Doubles or halves `step` until the acceptance probability of one leapfrog step crosses 0.8, and returns
  /// it, or nothing if it never does.
  std::optional<double> reasonable_step(const Point& from, double step, Random& random);

  /// Moves the point by one transition of Hamiltonian Monte Carlo (Neal, 2011). The step size is jittered by
  /// up to 30%, so that the trajectories cannot be periodic.
  Transition hmc(Point& point, double step, int leapfrogs, Random& random);

  /// Moves the point by one transition of the no-U-turn sampler (Hoffman and Gelman, 2014), with multinomial
  /// draws from the trajectory (Betancourt, 2017).
  Transition nuts(Point& point, double step, int max_depth, Random& random);

  /// Returns the largest rise of the energy within the latest transition of NUTS.
  [[nodiscard]] double worst_error() const { return worst_error_; }
  /// Returns how many gradients have been evaluated.
  [[nodiscard]] std::int64_t gradients() const { return gradients_; }

 private:
  /// A stretch of a trajectory: the momenta at its two ends, and their sum along it.
  struct Tree {
    Vector first, last, sum;
  };

  /// The state that the recursion of `build` shares. `edge` is the end of the trajectory that is being
  /// extended, and `log_weight` is the log of the total weight of the points that this extension has added.
  struct Extension {
    Point& edge;
    double step;
    double first_energy;
    Random& random;
    Transition& report;
    double log_weight = -HUGE_VAL;
  };

  void whiten(Point& point);
  /// Takes one leapfrog step, and makes its point the proposal in proportion to its weight. Returns false if
  /// it diverged.
  bool extend(Extension& extension);
  /// Extends the trajectory by 2^depth leapfrog steps, which become `tree`. Returns false if they turned back
  /// or diverged.
  bool build(int depth, Tree& tree, Extension& extension);
  /// Appends `next` to `tree`. Returns false if the joined stretch turns back.
  static bool join(Tree& tree, Tree& next);

  LogDensity density_;
  Metric metric_;
  std::int64_t gradients_ = 0;
  double worst_error_ = 0;
  // These are kept from one transition to the next, so that their memory is reused.
  Point ends_[2], proposal_;
  std::vector<Tree> trees_;
  Vector velocity_, room_;
};

}  // namespace credence::samplers
