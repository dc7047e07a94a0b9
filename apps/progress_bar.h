#pragma once

#include <chrono>

#include "credence/training/trainer.h"

namespace credence::apps {

/// One line on standard error, if that is a terminal. It is wiped when the bar goes out of scope.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar() { wipe(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// Callbacks that draw this bar.
  Callbacks callbacks();
  void wipe();

 private:
  void draw(const Check& check, double done);

  std::chrono::steady_clock::time_point drawn_at_ = std::chrono::steady_clock::now();
  bool visible_ = false;
};

}  // namespace credence::apps
