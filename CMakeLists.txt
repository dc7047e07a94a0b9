cmake_minimum_required(VERSION 3.26)
project(Credence VERSION 0.2.0 LANGUAGES CXX)

option(CREDENCE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_REQUIRE_CUDA "Fail unless LibTorch is a CUDA build" OFF)
option(CREDENCE_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(models)
add_subdirectory(datasets)
add_subdirectory(training)
add_subdirectory(apps)
if(CREDENCE_TESTS AND TARGET GTest::gtest)
  enable_testing()
  add_subdirectory(tests)
endif()
