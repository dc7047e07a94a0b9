#pragma once
// A scalar function as a list of steps on one array of numbers, with its gradient by going back through them.
// A small model's log density takes a microsecond this way, and over a hundred through tensors and autograd.

#include <memory>

#include "credence/training/samplers/log_density.h"

namespace credence::samplers {

struct Tape {
  enum class Code : std::uint8_t {
    // Of one operand, element by element.
    exp,
    log,
    log1p,
    expm1,
    sqrt,
    tanh,
    softplus,
    sigmoid,
    lgamma,
    abs,
    sin,
    cos,
    // Of two. A comparison gives 0 or 1, and `times` is zero wherever its first factor is.
    add,
    subtract,
    multiply,
    times,
    divide,
    power,
    maximum,
    less,
    less_equal,
    equal,
    choose,   ///< b where a is not zero, and elsewhere c.
    gather,   ///< out[i] = the number at index[i].
    sum,      ///< out[index[i]] += a[i].
    largest,  ///< The same with the maximum, and no gradient.
    product,  ///< [count / columns, depth] times [depth, columns].
  };

  /// Consecutive numbers, or one that stands for all.
  struct Operand {
    int first = 0;
    int stride = 0;
    bool varies = false;  ///< Whether it lies in `numbers`, and not in `constants`.
  };

  struct Step {
    Code code;
    int out, count;
    Operand a{}, b{}, c{};
    std::vector<int> index{};
    int depth = 0, columns = 0;
  };

  /// The arguments come first. What no step writes keeps its value.
  Vector numbers;
  Vector constants{0};
  std::vector<Step> steps{};
  int result = 0;
};

/// Copies share the steps, and have numbers of their own.
LogDensity play(Tape tape);

}  // namespace credence::samplers
