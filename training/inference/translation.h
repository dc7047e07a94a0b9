#pragma once
// LibTorch's operations as nodes of a graph. Not part of the public interface.

#include "credence/training/inference/term.h"

namespace credence::inference {

/// One call of an operation.
struct Call {
  /// Returns argument `i`, which is a tensor or a number, as a term.
  Term operator[](std::size_t i) const { return term_of(arguments.at(i)); }
  /// Returns argument `i` as it is, or None if there are fewer.
  [[nodiscard]] c10::IValue plain(std::size_t i) const {
    return i < arguments.size() ? arguments[i] : c10::IValue();
  }

  Graph& graph;
  c10::ArrayRef<const c10::IValue> arguments;
  std::function<Term(const c10::IValue&)> term_of;
  /// Says whether an argument depends on the function's own.
  std::function<bool(const c10::IValue&)> depends;
};

/// A translation throws this if it cannot take the arguments, or if LibTorch would be faster for them.
struct Untranslated {};

/// Gives an operation's result, with its elements in the order of the output's.
using Translation = std::function<Term(const Call&)>;

/// Finds the translation of the operation of that name, less "aten::". Returns null if there is none.
const Translation* find_translation(std::string_view name);

}  // namespace credence::inference
