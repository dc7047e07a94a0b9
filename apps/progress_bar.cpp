#include "credence/apps/progress_bar.h"

#include <fmt/format.h>
#include <unistd.h>

namespace credence::apps {

Callbacks ProgressBar::callbacks() {
  if (isatty(STDERR_FILENO) == 0) return {};
  return {.on_progress = std::bind_front(&ProgressBar::draw, this)};
}

void ProgressBar::wipe() {
  if (std::exchange(visible_, false)) std::fputs("\r\033[K", stderr);
}

void ProgressBar::draw(const Check& check, double done) {
  constexpr int kWidth = 24;
  const auto now = std::chrono::steady_clock::now();
  if (now - drawn_at_ < std::chrono::milliseconds(100)) return;
  drawn_at_ = now;
  visible_ = true;
  std::string line =
      fmt::format("[{:<{}}]", std::string(static_cast<std::size_t>(done * kWidth), '='), kWidth);
  if (check.step > 0) line += fmt::format(" epoch {:.0f}  loss {:.3f}", check.epoch, check.training_loss);
  if (!std::isnan(check.validation_loss)) line += fmt::format("  validation {:.3f}", check.validation_loss);
  if (!started_at_) started_at_ = now;
  const double seconds = std::chrono::duration<double>(now - *started_at_).count();
  if (seconds > 1 && done > 0.02) {
    const double left = seconds * (1 - done) / done;
    line += left < 100 ? fmt::format("  about {:.0f} s left", std::ceil(left))
                       : fmt::format("  about {:.0f} min left", left / 60);
  }
  fmt::print(stderr, "\r{}\033[K", line);
}

}  // namespace credence::apps
