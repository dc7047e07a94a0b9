#include "credence/training/samplers/runner.h"

namespace credence::samplers {

std::vector<std::size_t> choose_rescuers(const std::vector<Standing>& standings, std::int64_t size) {
  const Standing best = std::ranges::max(standings, {}, &Standing::log_mass);
  // The margin allows for the noise in both estimates, so that a mode of any weight keeps its chains, and
  // R-hat can tell of it.
  const double least = best.log_mass - 15 - 4 * best.spread - 2 * std::sqrt(size);
  std::vector<std::size_t> sound, rescuers(standings.size());
  for (std::size_t i = 0; i < standings.size(); ++i) {
    if (standings[i].log_mass >= least) sound.push_back(i);
  }
  for (std::size_t i = 0, next = 0; i < standings.size(); ++i)
    rescuers[i] = standings[i].log_mass >= least ? i : sound[next++ % sound.size()];
  return rescuers;
}

Runner::Runner(const LogDensity& density, std::int64_t size, const McmcOptions& options, std::int64_t number)
    : options_(options),
      number_(number),
      random_(kernels::derive(options.seed, number)),
      system_(density, size),
      point_(Vector(size)),
      updates_(metric_updates(options.warmup)) {}

std::optional<Transition> Runner::transition(double step, int max_depth) {
  stopped_ = stopped_ || (options_.on_step && !options_.on_step(number_, steps_++));
  if (stopped_) return std::nullopt;
  return options_.leapfrogs ? system_.hmc(point_, step, *options_.leapfrogs, random_)
                            : system_.nuts(point_, step, max_depth, random_);
}

Standing Runner::settle(const Vector& start) {
  point_.x = find_start(system_.density(), std::ssize(point_.x), start, random_);
  system_.evaluate(point_);
  // A steep coordinate is likely to be a narrow one.
  Metric metric{Vector(point_.x.size(), 1)};
  for (std::size_t i = 0; i < point_.x.size() && !updates_.empty(); ++i)
    metric.scales[i] = 1 / std::sqrt(1 + std::abs(point_.raw_gradient[i]));
  system_.set_metric(std::move(metric), point_);
  const std::optional<double> step = system_.reasonable_step(point_, 1, random_);
  if (!step)
    throw std::invalid_argument(
        "no step size suits the density: it is flat without end, it jumps, or its gradient is wrong");
  step_ = StepSize(*step);
  target_ = options_.target_acceptance;
  visits_.clear();
  log_densities_.clear();
  warm_up(options_.warmup / 2);

  // So short a warm-up says nothing of where the chain belongs.
  constexpr std::size_t kFewSteps = 50;
  if (log_densities_.size() < kFewSteps) return {0, 0};
  const std::span<const double> latest = std::span(log_densities_).last(log_densities_.size() / 3);
  return {mean_of(latest) + system_.metric().log_volume(), std::sqrt(variance_of(latest))};
}

/// Wild errors of the energy at an ordinary step size show a posterior whose curvature varies. They come long
/// before divergences do, and smaller steps are the cure for both.
void Runner::heed_errors() {
  constexpr double kWildError = 6, kHighestTarget = 0.97;
  if (step_.current() <= 1.2 * step_.settled() && system_.worst_error() > kWildError)
    target_ = std::max(target_, std::min(kHighestTarget, std::lerp(target_, 1.0, 0.25)));
}

void Runner::warm_up(std::int64_t until) {
  while (std::ssize(log_densities_) < until) {
    // Until the metric knows the scales, a long trajectory costs more than it tells.
    const int depth = static_cast<int>(std::min<std::int64_t>(
        options_.max_depth, updates_.empty() ? 20 : 5 + std::ssize(log_densities_) / 30));
    const std::optional<Transition> taken = transition(step_.current(), depth);
    if (!taken) return;
    if (4 * std::ssize(log_densities_) > options_.warmup) heed_errors();
    step_.observe(target_ - taken->acceptance);
    log_densities_.push_back(point_.log_density);
    const std::int64_t done = std::ssize(log_densities_);
    if (updates_.empty() || done > updates_.back()) continue;
    visits_.push_back({point_.x, point_.raw_gradient});
    if (!std::ranges::binary_search(updates_, done)) continue;
    // The earlier visits were made on the way in, or under a poor metric.
    visits_.erase(visits_.begin(), visits_.end() - std::min<std::int64_t>(std::ssize(visits_), done * 3 / 5));
    system_.set_metric(estimate_metric(visits_, system_.metric(), options_.dense_mass), point_);
    step_ = StepSize(system_.reasonable_step(point_, step_.settled(), random_).value_or(step_.settled()));
  }
}

Chain Runner::finish() {
  warm_up(options_.warmup);
  visits_.clear();
  Chain chain;
  chain.values.reserve(options_.draws * point_.x.size());
  for (std::int64_t i = 0; i < options_.draws; ++i) {
    const std::optional<Transition> taken = transition(step_.settled(), options_.max_depth);
    if (!taken) break;
    chain.transitions.push_back(*taken);
    chain.values.insert(chain.values.end(), point_.x.begin(), point_.x.end());
  }
  chain.gradients = system_.gradients();
  return chain;
}

}  // namespace credence::samplers
