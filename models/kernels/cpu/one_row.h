#pragma once
// A single row's way through a plan of prediction. In a tile it would leave all lanes but one idle, so here a
// layer has its inputs in the lanes, and the element-wise blocks run on plain floats.

#include "credence/models/kernels/cpu/passes.h"
#include "credence/models/kernels/cpu/support.h"

namespace credence::kernels::cpu::CREDENCE_ISA {

/// The weights lie as [input / P][output][input % P], so each output gets a vector of partial sums.
/// Transposing `kLanes` of those adds them all up at once.
inline void dense_of_one_row(const Dense& layer, const float* weights, float* values) {
  const int outputs = layer.out.width;
  for (int first = 0; first < outputs; first += kLanes) {
    Vec sums[kLanes] = {};
    for (int input = 0; input < layer.in.width; input += kLanes) {
      const BitsVec is_real = to_bit(count_from(input) < static_cast<std::uint32_t>(layer.in.width));
      const Vec x = is_real > 0 ? load_unaligned(values + layer.in[input]) : Vec{};
      const float* row = weights + layer.weight +
                         (std::ptrdiff_t{input / kPanel} * outputs + first) * kPanel + input % kPanel;
      if (first + kLanes <= outputs) {
        for (int o = 0; o < kLanes; ++o) sums[o] += x * load_unaligned(row + o * kPanel);
      } else {
        for (int o = 0; o < kLanes; ++o)
          sums[o] += x * load_unaligned(row + min(o, outputs - 1 - first) * kPanel);
      }
    }
    transpose(sums);
    Vec out = layer.has_bias() ? load_unaligned(weights + layer.bias + first) : Vec{};
    for (const Vec& sum : sums) out += sum;
    out = activate(layer.activation, out);
    float* const to = values + layer.out[first];
    const Vec kept = count_from(first) < static_cast<std::uint32_t>(outputs) ? out : load_unaligned(to);
    __builtin_memcpy(to, &kept, sizeof kept);
  }
}

inline void forward_row(const Program& program, float* values, const float* row, const float* weights,
                        const Pass& pass) {
  const FlushDenormals flush;
  __builtin_memcpy(values + program.inputs[0].first, row, program.inputs[0].width * sizeof(float));
  const Lanes<float> lanes{values, nullptr, 1, 1, 0};
  const auto run = [&]<class B>(const B block) {
    if constexpr (std::is_same_v<B, Dense>) {
      dense_of_one_row(block, weights, values);
    } else if constexpr (Predicts<B>) {
      for (int item = 0; item < block.items(); ++item) forward(block, lanes, item);
    } else {
      __builtin_trap();  // `PredictionPlan` has checked the plan.
    }
  };
  for (const Block& block : program.blocks) std::visit(run, block);
  __builtin_memcpy(pass.to, values + pass.output.first, pass.output.width * sizeof(float));
}

}  // namespace credence::kernels::cpu::CREDENCE_ISA
