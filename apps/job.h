#pragma once

#include <memory>

#include "credence/apps/command_line.h"
#include "credence/training/ranks.h"

namespace credence::apps {

/// This process's part in a job that mpirun or srun may have started.
class Job {
 public:
  /// Takes this rank's share of the machine: its threads, unless --threads sets them, and one of its GPUs.
  explicit Job(const CommandLine& line);

  [[nodiscard]] const Ranks& ranks() const { return launched_ ? *launched_ : Ranks::alone(); }
  /// Whether this rank prints, and writes the results.
  [[nodiscard]] bool leads() const { return ranks().rank() == 0; }

 private:
  std::unique_ptr<Ranks> launched_;
};

}  // namespace credence::apps
