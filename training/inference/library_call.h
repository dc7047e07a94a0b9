#pragma once
// The two ways to record an operation by running LibTorch's own. Not part of the public interface.

#include <ATen/core/dispatch/Dispatcher.h>

#include "credence/training/inference/translation.h"

namespace credence::inference {

/// Translates an operation that only moves elements, by running it on their numbers. Throws `Untranslated` if
/// the operation is of another kind, or if its indices vary.
Term rearrange(const c10::OperatorHandle& operation, std::string_view name, const Call& call);
/// Returns whether `rearrange` may take an operation of that name.
bool only_moves(std::string_view name);

/// A call that stays in LibTorch, under autograd, as one node of the graph.
class LibraryCall {
 public:
  /// Takes in the arguments, before the operation can change them.
  LibraryCall(c10::OperatorHandle operation, const Call& call);

  /// Adds the node, and returns a term for each of the tensors that the operation gave.
  [[nodiscard]] std::vector<Term> finish(const std::vector<at::Tensor>& outputs) const;

 private:
  c10::OperatorHandle operation_;
  std::vector<c10::IValue> arguments_;
  // For each tensor among the arguments, whether it varies.
  std::vector<bool> varies_;
  std::vector<Term> inputs_;
};

/// Returns the tensors among some values, those in lists too.
std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values);

}  // namespace credence::inference
