#include "credence/training/samplers/hamiltonian.h"

#include <utility>

namespace credence::samplers {
namespace {

/// A rise in energy of more than this counts as a divergence.
constexpr double kDivergence = 1000;

void resample_momentum(Point& point, Random& random) {
  for (double& momentum : point.momentum) momentum = random.normal();
  point.kinetic = 0.5 * dot(point.momentum, point.momentum);
}

CREDENCE_VECTORIZED void multiply(const Vector& a, const Vector& b, Vector& product) {
  for (std::size_t i = 0; i < a.size(); ++i) product[i] = a[i] * b[i];
}

CREDENCE_VECTORIZED void drift(Vector& x, double step, const Vector& scales, const Vector& velocity) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += step * scales[i] * velocity[i];
}

CREDENCE_VECTORIZED void kick(Point& point, double step, bool is_last) {
  add_scaled(point.momentum, step, point.gradient);
  if (is_last) point.kinetic = 0.5 * dot(point.momentum, point.momentum);
}

/// The no-U-turn criterion: a stretch goes on while the momenta at both its ends point along their `sum` over
/// it.
CREDENCE_VECTORIZED bool goes_on(const Vector& first, const Vector& last, Vector& sum) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] = first[i] + last[i];
  return dot(first, sum) > 0 && dot(last, sum) > 0;
}

/// Applies the criterion to two stretches together, and adds the second's sum to the first's. It also checks
/// each with the nearest point of the other, which catches a U-turn that the whole and its halves would miss.
CREDENCE_VECTORIZED bool go_on(const Vector& first, const Vector& last, Vector& sum, const Vector& next_first,
                               const Vector& next_last, const Vector& next_sum) {
  double a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;
  const std::size_t size = sum.size();
#pragma omp simd reduction(+ : a, b, c, d, e, f)
  for (std::size_t i = 0; i < size; ++i) {
    const double whole = sum[i] + next_sum[i], left = sum[i] + next_first[i], right = next_sum[i] + last[i];
    a += first[i] * whole;
    b += next_last[i] * whole;
    c += first[i] * left;
    d += next_first[i] * left;
    e += last[i] * right;
    f += next_last[i] * right;
    sum[i] = whole;
  }
  return a > 0 && b > 0 && c > 0 && d > 0 && e > 0 && f > 0;
}

}  // namespace

void Hamiltonian::set_metric(Metric metric, Point& point) {
  metric_ = std::move(metric);
  whiten(point);
}

void Hamiltonian::whiten(Point& point) {
  multiply(metric_.scales, point.raw_gradient, point.gradient);
  metric_.stretch(point.gradient, room_);
}

void Hamiltonian::evaluate(Point& point) {
  ++gradients_;
  point.log_density = density_(point.x, point.raw_gradient);
  whiten(point);
}

void Hamiltonian::leapfrog(Point& point, double step) {
  kick(point, step / 2, /*is_last=*/false);
  const bool stretches = !metric_.factors.empty();
  if (stretches) metric_.stretch(velocity_ = point.momentum, room_);
  drift(point.x, step, metric_.scales, stretches ? velocity_ : point.momentum);
  evaluate(point);
  kick(point, step / 2, /*is_last=*/true);
}

std::optional<double> Hamiltonian::reasonable_step(const Point& from, double step, Random& random) {
  const auto accepts = [&] {
    Point& trial = ends_[0] = from;
    resample_momentum(trial, random);
    const double before = trial.energy();
    leapfrog(trial, step);
    return before - trial.energy() > std::log(0.8);
  };
  for (const bool grows = accepts(); accepts() == grows;) {
    step *= grows ? 2 : 0.5;
    if (step > 1e30 || step < 1e-30) return std::nullopt;
  }
  return step;
}

Transition Hamiltonian::hmc(Point& point, double step, int leapfrogs, Random& random) {
  resample_momentum(point, random);
  Point& end = ends_[0] = point;
  const double jittered = step * (0.7 + 0.6 * random.uniform());
  Transition report{.step_size = step};
  for (; report.leapfrogs < leapfrogs && !report.divergent; ++report.leapfrogs) {
    leapfrog(end, jittered);
    report.divergent = end.energy() - point.energy() > kDivergence;
  }
  report.acceptance = std::min(1.0, std::exp(point.energy() - end.energy()));
  if (random.uniform() < report.acceptance) std::swap(point, end);
  report.log_density = point.log_density;
  report.energy = point.energy();
  return report;
}

Transition Hamiltonian::nuts(Point& point, double step, int max_depth, Random& random) {
  resample_momentum(point, random);
  ends_[0] = ends_[1] = point;
  trees_.resize(max_depth + 2);
  Tree& whole = trees_[max_depth];
  Tree& next = trees_[max_depth + 1];
  whole.first = whole.last = whole.sum = point.momentum;
  const double first_energy = point.energy();
  double log_weight = worst_error_ = 0;
  Transition report{.step_size = step, .cut_short = true};
  // Each round doubles the trajectory in a random direction. `whole.last` is kept as the end that grows, and
  // `cut_short` stays true until a U-turn or a divergence stops the loop.
  for (bool last_is_forward = true; report.cut_short && report.depth < max_depth;) {
    const bool forward = random.uniform() < 0.5;
    if (forward != std::exchange(last_is_forward, forward)) std::swap(whole.first, whole.last);
    Extension extension{ends_[forward ? 1 : 0], forward ? step : -step, first_energy, random, report};
    report.cut_short = build(report.depth, next, extension);
    if (!report.cut_short) break;
    ++report.depth;
    // Favouring the new half moves the chain further, and leaves its distribution the same.
    if (random.uniform() < std::exp(extension.log_weight - log_weight)) std::swap(point, proposal_);
    log_weight = log_add(log_weight, extension.log_weight);
    report.cut_short = join(whole, next);
  }
  report.acceptance /= report.leapfrogs;
  report.log_density = point.log_density;
  report.energy = point.energy();
  return report;
}

bool Hamiltonian::extend(Extension& extension) {
  leapfrog(extension.edge, extension.step);
  const double log_weight = extension.first_energy - extension.edge.energy();
  ++extension.report.leapfrogs;
  worst_error_ = std::max(worst_error_, -log_weight);
  extension.report.acceptance += log_weight < 0 ? std::exp(log_weight) : 1;
  extension.report.divergent = !(log_weight > -kDivergence && log_weight < HUGE_VAL);
  if (extension.report.divergent) return false;
  const double gap = log_weight - extension.log_weight, ratio = std::exp(-std::abs(gap));
  extension.log_weight = std::max(extension.log_weight, log_weight) + std::log(1 + ratio);
  if (extension.random.uniform() * (1 + ratio) < (gap > 0 ? 1 : ratio)) proposal_ = extension.edge;
  return true;
}

bool Hamiltonian::build(int depth, Tree& tree, Extension& extension) {
  if (depth > 1)
    return build(depth - 1, tree, extension) && build(depth - 1, trees_[depth], extension) &&
           join(tree, trees_[depth]);
  if (!extend(extension)) return false;
  tree.first = extension.edge.momentum;
  if (depth == 1 && !extend(extension)) return false;
  tree.last = extension.edge.momentum;
  if (depth == 0) tree.sum = tree.first;
  tree.sum.resize(tree.first.size());
  return depth == 0 || goes_on(tree.first, tree.last, tree.sum);
}

bool Hamiltonian::join(Tree& tree, Tree& next) {
  const bool growing = go_on(tree.first, tree.last, tree.sum, next.first, next.last, next.sum);
  std::swap(tree.last, next.last);
  return growing;
}

}  // namespace credence::samplers
