#pragma once
// What each of LibTorch's operations is on a tape. Not part of the public interface.

#include <ATen/core/ivalue.h>

#include "credence/training/inference/tape_builder.h"

namespace credence::inference {

/// One call of an operation.
struct Call {
  TapeBuilder& tape;
  c10::ArrayRef<const c10::IValue> arguments;
  std::function<Term(const c10::IValue&)> term_of;

  /// An argument that is a tensor or a number.
  Term operator[](std::size_t i) const { return term_of(arguments[i]); }
  /// Null past the last.
  [[nodiscard]] c10::IValue plain(std::size_t i) const {
    return i < arguments.size() ? arguments[i] : c10::IValue{};
  }
};

/// Gives the operation's result, in any shape with the same order of elements. It may throw `NotRecordable`.
using Translation = std::function<Term(const Call&)>;

/// By a name such as "add", or null.
const Translation* find_translation(std::string_view name);

}  // namespace credence::inference
