#pragma once

#include <chrono>

#include "credence/training/trainer.h"

namespace credence::apps {

/// Shows the progress of training in one line on standard error, if that is a terminal. The line is wiped
/// when the bar goes out of scope.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar() { wipe(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// Returns callbacks that draw this bar.
  Callbacks callbacks();
  /// Clears the line, so that other text can be printed.
  void wipe();

 private:
  void draw(const Check& check, double done);

  std::chrono::steady_clock::time_point drawn_at_ = std::chrono::steady_clock::now();
  std::optional<std::chrono::steady_clock::time_point> started_at_;
  bool visible_ = false;
};

}  // namespace credence::apps
