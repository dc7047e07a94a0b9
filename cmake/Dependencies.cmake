set(CREDENCE_PYTHON "" CACHE STRING "A Python whose torch and pyarrow packages supply LibTorch and Arrow")

function(credence_ask_python result code)
  execute_process(COMMAND ${CREDENCE_PYTHON} -c "${code}" OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

if(CREDENCE_PYTHON)
  credence_ask_python(torch_prefix "import torch; print(torch.utils.cmake_prefix_path)")
  list(PREPEND CMAKE_PREFIX_PATH ${torch_prefix})
  credence_ask_python(pyarrow "import pyarrow; print(pyarrow.get_library_dirs()[0])")
endif()

find_package(Torch 2.11 REQUIRED)
if(TARGET torch_cuda)
  # Torch has enabled the CUDA language, for the GPUs in TORCH_CUDA_ARCH_LIST or else for those of this machine.
  find_package(CUDAToolkit 12.4 REQUIRED)
  set(CREDENCE_CUDA ON)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
elseif(CREDENCE_REQUIRE_CUDA)
  message(FATAL_ERROR "The LibTorch in ${TORCH_INSTALL_PREFIX} is not a CUDA build")
endif()
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)

if(EXISTS "${TORCH_INSTALL_PREFIX}/version.py")
  # PyPI's torch puts its own fmt headers first, and they do not match the system's library.
  set(CREDENCE_FMT fmt::fmt-header-only)
  # It also exports a copy of std::filesystem that crashes on directories, so the real one must come first.
  set_property(TARGET torch APPEND PROPERTY INTERFACE_LINK_OPTIONS "LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state")
else()
  set(CREDENCE_FMT fmt::fmt)
endif()

if(pyarrow)
  file(GLOB arrow_library "${pyarrow}/libarrow.so.*")
  list(GET arrow_library 0 arrow_library)
  add_library(Arrow::arrow_shared SHARED IMPORTED)
  set_target_properties(Arrow::arrow_shared PROPERTIES IMPORTED_LOCATION ${arrow_library}
                                                       INTERFACE_INCLUDE_DIRECTORIES ${pyarrow}/include)
else()
  find_package(Arrow QUIET)
endif()
if(NOT TARGET Arrow::arrow_shared)
  message(STATUS "Arrow is missing: the table reader and the credence tool are off")
endif()

find_package(cxxopts QUIET)
if(NOT cxxopts_FOUND)
  message(STATUS "cxxopts is missing: the executables are off")
endif()

if(CREDENCE_TESTS)
  find_package(GTest QUIET)
  if(NOT GTest_FOUND)
    message(STATUS "GoogleTest is missing: the tests are off")
  endif()
endif()
