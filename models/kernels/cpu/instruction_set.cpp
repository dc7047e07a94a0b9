// Compiled once for each instruction set, whose namespace is CREDENCE_ISA.

#include "credence/models/kernels/cpu/mixture_search.h"
#include "credence/models/kernels/cpu/one_row.h"
#include "credence/models/kernels/cpu/spline_inverse.h"
#include "credence/models/kernels/cpu/step.h"

namespace credence::kernels::density::CREDENCE_ISA {
extern const Kernels kKernels;
}

namespace credence::kernels::cpu::CREDENCE_ISA {

extern const Kernels kKernels;
const Kernels kKernels{CREDENCE_ISA_NAME,
                       kPanel,
                       run_training,
                       run_forward,
                       forward_row,
                       quantiles,
                       climb,
                       invert_splines,
                       &density::CREDENCE_ISA::kKernels};

}  // namespace credence::kernels::cpu::CREDENCE_ISA
