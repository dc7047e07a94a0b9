# The samplers and the compiler need no LibTorch, and their arithmetic is worth optimizing in full.
credence_library(samplers samplers compiler)
target_link_libraries(credence_samplers PRIVATE credence_kernels OpenMP::OpenMP_CXX ${CREDENCE_FMT})
target_compile_options(credence_samplers PRIVATE -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=fast)

if(MPI_CXX_FOUND)
  credence_library(mpi mpi)
  target_link_libraries(credence_mpi PRIVATE MPI::MPI_CXX)
endif()

credence_library(training . engines loop inference)
credence_uses_torch(credence_training)
target_link_libraries(credence_training PUBLIC Credence::models Credence::samplers)

credence_library(pipeline pipeline pipeline/roles pipeline/folds pipeline/inputs pipeline/answers pipeline/tasks
                 pipeline/families pipeline/auto pipeline/files pipeline/forecasting pipeline/regression)
credence_uses_torch(credence_pipeline)
target_link_libraries(credence_pipeline PUBLIC Credence::training Credence::datasets nlohmann_json::nlohmann_json PRIVATE ZLIB::ZLIB)
target_compile_definitions(credence_pipeline PRIVATE CREDENCE_VERSION="${PROJECT_VERSION}")

# Linking it adds style-vae to the registry, even if the program calls nothing in it.
credence_library(glyphs glyphs)
credence_uses_torch(credence_glyphs)
target_link_libraries(credence_glyphs PUBLIC Credence::pipeline)
target_link_options(credence_glyphs INTERFACE LINKER:--undefined=credence_style_vae)
