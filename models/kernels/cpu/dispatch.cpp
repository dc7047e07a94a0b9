#include <stdexcept>

#include "credence/models/kernels/cpu/kernels.h"

namespace credence::kernels {
namespace cpu {

namespace plain {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512_bf16 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

namespace {

const std::vector<const Kernels*>& supported() {
  static const auto all = [] {
    std::vector<const Kernels*> found;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
      found.push_back(&avx512::kKernels);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) found.push_back(&avx2::kKernels);
#endif
    found.push_back(&plain::kKernels);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bf16")) found.push_back(&avx512_bf16::kKernels);
#endif
    return found;
  }();
  return all;
}

}  // namespace

const Kernels& select_kernels(const std::string& instruction_set) {
  for (const Kernels* kernels : supported()) {
    if (instruction_set.empty() || instruction_set == kernels->name) return *kernels;
  }
  throw std::invalid_argument("this processor cannot run the instruction set '" + instruction_set + "'");
}

}  // namespace cpu

std::vector<std::string> instruction_sets(Precision precision) {
  std::vector<std::string> names;
  for (const cpu::Kernels* kernels : cpu::supported()) {
    const std::string name = kernels->name;
    if (name.ends_with("bf16") == (precision == Precision::bf16)) names.push_back(name);
  }
  return names;
}

std::string fastest_instruction_set(Precision precision) {
  const std::vector<std::string> sets = instruction_sets(precision);
#ifdef __x86_64__
  // Intel's bf16 vector instruction is slower than its two float32 ones.
  if (!sets.empty() && __builtin_cpu_is("amd")) return sets.front();
#endif
  return instruction_sets().front();
}

}  // namespace credence::kernels
