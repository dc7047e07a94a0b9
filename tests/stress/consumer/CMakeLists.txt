cmake_minimum_required(VERSION 4.4)
project(Consumer CXX)

if(CREDENCE_URL)
  include(FetchContent)
  set(CREDENCE_APPS OFF CACHE BOOL "")
  FetchContent_Declare(Credence GIT_REPOSITORY ${CREDENCE_URL} GIT_TAG ${CREDENCE_TAG})
  FetchContent_MakeAvailable(Credence)
else()
  find_package(Credence 0.7 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE Credence::pipeline Credence::readers)
