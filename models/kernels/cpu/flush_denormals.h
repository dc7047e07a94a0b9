#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace credence::kernels::cpu::CREDENCE_ISA {

/// Treats denormal numbers as zero on this thread while it lives. The moments of a dead unit decay into them,
/// and each would cost a hundred cycles.
class [[maybe_unused]] FlushDenormals {
#ifdef __x86_64__
 public:
  FlushDenormals() { _mm_setcsr(saved_ | 0x8040U); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace credence::kernels::cpu::CREDENCE_ISA
