add_library(credence_kernels STATIC kernels/cpu/cpu_executor.cpp kernels/cpu/dispatch.cpp)
credence_defaults(credence_kernels)
target_link_libraries(credence_kernels PRIVATE OpenMP::OpenMP_CXX)

function(credence_instruction_set name)
  set(target credence_kernels_${name})
  add_library(${target} OBJECT kernels/cpu/instruction_set.cpp)
  credence_defaults(${target})
  target_compile_definitions(${target} PRIVATE CREDENCE_ISA=${name} CREDENCE_ISA_NAME="${name}")
  # Optimized in every build type: only inlining keeps the instruction sets' code apart.
  target_compile_options(${target} PRIVATE -O3 -fno-math-errno -ffp-contract=fast ${ARGN})
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_CXX)
  target_sources(credence_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

credence_instruction_set(plain)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  credence_instruction_set(avx2 -mavx2 -mfma -mprfchw)
  set(avx512 -mavx512f -mavx512dq -mfma -mprfchw -mprefer-vector-width=512)
  credence_instruction_set(avx512 ${avx512})
  credence_instruction_set(avx512_bf16 ${avx512} -mavx512bw -mavx512bf16)
endif()

if(CREDENCE_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS kernels/cuda/*.cu)
  target_sources(credence_kernels PRIVATE ${cuda_sources})
  target_compile_options(credence_kernels PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-prec-div=false;-prec-sqrt=false;-ftz=true;-lineinfo>")
  target_link_libraries(credence_kernels PUBLIC CUDA::cublasLt CUDA::cudart)
endif()

credence_library(models . distributions bijectors bayesian_net bnn)
credence_uses_torch(credence_models)
target_link_libraries(credence_models PUBLIC credence_kernels)
