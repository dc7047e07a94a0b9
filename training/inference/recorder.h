#pragma once
// Not part of the public interface.

#include <set>

#include "credence/training/inference/density.h"
#include "credence/training/inference/term.h"

namespace credence::inference {

/// The error that says why a function cannot be recorded.
struct NotRecordable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Recording {
  std::vector<Term> results;
  /// These are the operations that have no translation, and so call LibTorch at every run.
  std::set<std::string> library_calls;
};

/// Runs a function once at `x`, and records its operations in a graph of that argument. Everything that does
/// not depend on `x` becomes a constant. Throws `NotRecordable` if the function reads a number or takes a
/// shape that depends on `x`, as a branch would.
Recording record(Graph& graph, const TensorFunction& function, const at::Tensor& x);

}  // namespace credence::inference
