#include "credence/training/samplers/adaptation.h"

namespace credence::samplers {

void StepSize::observe(double shortfall) {
  // The paper's t0 is 10 and its kappa 0.75. Its gamma of 0.05 is 0.2 here, since each run is short and
  // starts near its end, so that wide swings would only add noise.
  ++count_;
  shortfall_ = std::lerp(shortfall_, shortfall, 1 / (count_ + 10));
  log_step_ = center_ - shortfall_ * std::sqrt(count_) / 0.2;
  log_mean_ = std::lerp(log_mean_, log_step_, std::pow(count_, -0.75));
}

std::vector<std::int64_t> metric_updates(std::int64_t warmup) {
  if (warmup < 20) return {};
  std::vector<std::int64_t> updates;
  for (std::int64_t step = warmup - std::max<std::int64_t>(warmup * 15 / 100, 8); step >= 7;
       step = step * 2 / 3)
    updates.insert(updates.begin(), step);
  return updates;
}

}  // namespace credence::samplers
