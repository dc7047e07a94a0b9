#pragma once
// The options of every executable that trains.

#include <ATen/Parallel.h>

#include "credence/apps/command_line.h"
#include "credence/training/train_options.h"

namespace credence::apps {

inline const Option kSeedOption{"seed", "N", "Seed of all randomness (default 0)"};
inline const Option kDeviceOption{"device", "D", "auto, cpu, cuda or cuda:N (default auto)"};
inline const Option kThreadsOption{"threads", "N", "CPU threads (default: one for each core)"};

inline std::uint64_t seed_of(const CommandLine& line) { return line.integer("seed", 0).value_or(0); }
inline at::Device device_of(const CommandLine& line) {
  return parse_device(line.text("device").value_or("auto"));
}

inline void apply_threads(const CommandLine& line) {
  constexpr std::int64_t kMost = 1024;
  if (const auto threads = line.integer("threads", 1))
    at::set_num_threads(static_cast<int>(std::min(*threads, kMost)));
}

}  // namespace credence::apps
