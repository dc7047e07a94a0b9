#pragma once
// The options of every executable that trains.

#include <ATen/Parallel.h>

#include "credence/apps/command_line.h"
#include "credence/training/loop/parallel.h"
#include "credence/training/train_options.h"

namespace credence::apps {

/// These options are shared by several commands. The functions below read them.
inline const Option kSeedOption{"seed", "N", "Seed of all randomness (default 0)"};
inline const Option kDeviceOption{
    "device", "D", "auto, cpu, cuda or cuda:N (default auto: a GPU for images and large tables)"};
inline const Option kPrecisionOption{"precision", "P",
                                     "float32, tf32 or bf16, where the device has it (default float32)"};
inline const Option kThreadsOption{"threads", "N",
                                   "CPU threads (default: one for each core, within any CPU quota)"};

/// Returns --seed, or 0.
inline std::uint64_t seed_of(const CommandLine& line) { return line.integer("seed", 0).value_or(0); }
/// Returns --precision, or float32.
inline Precision precision_of(const CommandLine& line) {
  return line.choice<Precision>("precision").value_or(Precision::float32);
}

/// Returns the device that --device names, or nothing for auto.
inline std::optional<at::Device> device_of(const CommandLine& line) {
  const std::string name = line.text("device").value_or("auto");
  return name == "auto" ? std::nullopt : std::optional(parse_device(name));
}

/// Sets the number of CPU threads to --threads, if it is given, but to at most 1,024. Otherwise it keeps
/// them within a container's quota, unless OMP_NUM_THREADS has chosen.
inline void apply_threads(const CommandLine& line) {
  constexpr std::int64_t kMost = 1024;
  if (const auto threads = line.integer("threads", 1))
    at::set_num_threads(static_cast<int>(std::min(*threads, kMost)));
  else if (const auto cores = cores_in_quota(); cores && std::getenv("OMP_NUM_THREADS") == nullptr)
    at::set_num_threads(std::min(at::get_num_threads(), *cores));
}

}  // namespace credence::apps
