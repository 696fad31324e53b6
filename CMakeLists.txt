cmake_minimum_required(VERSION 3.22)
project(tenure VERSION 0.1.0 DESCRIPTION "Native and GPU memory manager for ML inference" LANGUAGES C CXX ASM)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "tenure runs on Linux x86-64 only")
endif()

option(TENURE_TESTS "Build the tests and benchmarks; ./dev installs what they need" OFF)
set(TENURE_CACHE "" CACHE PATH "Where ./dev put the engines that tests use")
set(TENURE_PYTHON "" CACHE FILEPATH "A Python with nanobind, to build the Python package for")
set(TENURE_SANITIZE "" CACHE STRING "A value for -fsanitize=")

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)

tenure_add_subdirectories(src)
if(SKBUILD OR (TENURE_PYTHON AND NOT TENURE_SANITIZE))
  add_subdirectory(bindings/python)
endif()
if(TENURE_TESTS)
  include(cmake/Testing.cmake)
  tenure_add_subdirectories(tests tests/unit bench examples)
endif()
