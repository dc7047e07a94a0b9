# Tables and files need no LibTorch, and compile in seconds without it.
credence_library(tables .)
target_link_libraries(credence_tables PRIVATE ${CREDENCE_FMT})

credence_library(datasets encoding)
credence_uses_torch(credence_datasets)
target_link_libraries(credence_datasets PUBLIC Credence::tables nlohmann_json::nlohmann_json)

if(TARGET Arrow::arrow_shared)
  credence_library(readers readers)
  target_link_libraries(credence_readers PUBLIC Credence::tables PRIVATE Arrow::arrow_shared ${CREDENCE_FMT})
endif()
