#include "credence/training/samplers/adaptation.h"

namespace credence::samplers {

void StepSize::observe(double acceptance) {
  // The constants are the paper's: t0 = 10, gamma = 0.05 and kappa = 0.75.
  ++count_;
  shortfall_ = std::lerp(shortfall_, target_ - acceptance, 1 / (count_ + 10));
  log_step_ = center_ - shortfall_ * std::sqrt(count_) / 0.05;
  log_mean_ = std::lerp(log_mean_, log_step_, std::pow(count_, -0.75));
}

double knob(const char* name, double otherwise);
std::vector<std::int64_t> metric_updates(std::int64_t warmup) {
  if (warmup < 20) return {};
  std::vector<std::int64_t> updates;
  for (std::int64_t step = warmup - std::max<std::int64_t>(warmup * knob("LAST", 0.15), 8); step >= 7; step = step * knob("GROW", 0.67))
    updates.insert(updates.begin(), step);
  return updates;
}

}  // namespace credence::samplers
