#pragma once

#include <string>

#include "credence/training/compiler/graph.h"

namespace credence::compiler {

struct Executable;

/// Runs a compiled graph. Its copies share the steps and the data, but have their own working memory, so each
/// thread can use one.
class Machine {
 public:
  /// Compiles a scalar `result`, whose gradient will be wanted.
  static Machine of_density(const Graph& graph, Value result, const std::string& instruction_set = {});
  /// Compiles a `result` that comes from `Graph::copy`.
  static Machine of_values(const Graph& graph, Value result);

  /// Returns a density's value, and writes its gradient. A long loop takes this thread's OpenMP threads, and
  /// its result does not depend on how many there are.
  double operator()(std::span<const double> x, std::span<double> gradient);
  /// Returns the values at `x`, which last until the next call.
  std::span<const double> values(std::span<const double> x);

 private:
  class Run;
  Machine(Executable executable, const std::string& instruction_set);

  /// The memory of one part of a loop's rows. The first part's is also that of everything else.
  struct Part {
    std::vector<double> gradients, tiles;
  };

  std::shared_ptr<const Executable> executable_;
  const kernels::density::Kernels* kernels_;
  std::vector<double> values_, kept_;
  std::vector<Part> parts_;
  std::vector<Pullback> pullbacks_;
};

}  // namespace credence::compiler
