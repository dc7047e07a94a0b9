if(NOT CREDENCE_APPS OR NOT cxxopts_FOUND)
  return()
endif()

# These need no tensor header.
add_library(credence_app_support STATIC command_line.cpp drawing/plot.cpp)
credence_defaults(credence_app_support)
target_link_libraries(credence_app_support PRIVATE cxxopts::cxxopts torch ${CREDENCE_FMT})
target_compile_options(credence_app_support PRIVATE $<$<CONFIG:Release>:-O1>)

function(credence_executable name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name} ${sources})
  credence_defaults(${name})
  credence_uses_torch(${name})
  target_link_libraries(${name} PRIVATE credence_app_support Credence::pipeline)
endfunction()

if(TARGET Credence::readers)
  credence_executable(credence tool/*.cpp report/*.cpp demos/*.cpp job.cpp progress_bar.cpp)
  target_link_libraries(credence PRIVATE Credence::readers $<TARGET_NAME_IF_EXISTS:Credence::mpi>)
  target_compile_definitions(credence PRIVATE CREDENCE_VERSION="${PROJECT_VERSION}")
  credence_executable(credence-bench bench/*.cpp)
  target_link_libraries(credence-bench PRIVATE Credence::readers)
endif()

foreach(model mdn logistic flow vae)
  credence_executable(train_${model} examples/train_${model}.cpp)
endforeach()

add_executable(use_export examples/use_export.cpp)
credence_defaults(use_export)
target_link_libraries(use_export PRIVATE torch)
target_compile_options(use_export PRIVATE -O0)
