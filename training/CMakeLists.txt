credence_library(training .)
credence_uses_torch(credence_training)
target_link_libraries(credence_training PUBLIC Credence::models)

credence_library(pipeline pipeline pipeline/tasks pipeline/auto)
credence_uses_torch(credence_pipeline)
target_link_libraries(credence_pipeline PUBLIC Credence::training Credence::datasets PRIVATE ZLIB::ZLIB)
target_compile_definitions(credence_pipeline PRIVATE CREDENCE_VERSION="${PROJECT_VERSION}")
