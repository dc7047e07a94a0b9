// Compiled once for each instruction set, whose namespace is CREDENCE_ISA.

#include "credence/models/kernels/cpu/logistic_loss.h"
#include "credence/models/kernels/cpu/mixture_search.h"
#include "credence/models/kernels/cpu/spline_inverse.h"
#include "credence/models/kernels/cpu/step.h"

namespace credence::kernels::cpu::CREDENCE_ISA {

extern const Kernels kKernels;
const Kernels kKernels{CREDENCE_ISA_NAME, kPanel, run_training,       run_forward,
                       quantiles,         climb,  logistic_posterior, invert_splines};

}  // namespace credence::kernels::cpu::CREDENCE_ISA
