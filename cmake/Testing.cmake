enable_testing()
find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(benchmark REQUIRED)
include(GoogleTest)
add_compile_options(-Werror)

# What the asan and tsan presets build and run.
add_custom_target(sanitized)
# The same, for another processor.
add_custom_target(emulated)

# tenure_test(NAME [ASAN] [TSAN] [SOURCES FILE...] [LINK LIBRARY...])
# A GoogleTest program, NAME_test, from SOURCES or else this folder's *_test.cpp files.
# ASAN and TSAN run it under those sanitizers too.
function(tenure_test name)
  cmake_parse_arguments(arg "ASAN;TSAN" "" "SOURCES;LINK" ${ARGN})
  if((TENURE_SANITIZE MATCHES "address" AND NOT arg_ASAN) OR (TENURE_SANITIZE MATCHES "thread" AND NOT arg_TSAN))
    return()
  endif()
  # The engines are installed for this machine alone, and so is a GPU's driver.
  if(CMAKE_CROSSCOMPILING AND (arg_LINK MATCHES "engine::" OR name MATCHES "^gpu"))
    return()
  endif()
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *_test.cpp)
  endif()
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  # Optimising the test code would triple its build time.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${arg_LINK} GTest::gmock GTest::gtest_main)
  add_dependencies(sanitized ${name}_test)
  add_dependencies(emulated ${name}_test)
  gtest_discover_tests(${name}_test TEST_PREFIX "${name}." DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

# tenure_program(NAME SOURCES FILE... [LINK LIBRARY...]): build/programs/NAME, for end-to-end tests to run.
function(tenure_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
  target_link_libraries(${name} PRIVATE ${arg_LINK})
endfunction()

# tenure_engine(NAME ENVIRONMENT HEADERS LIBRARY...): the target engine::NAME, a real engine that ./dev installed.
function(tenure_engine name environment headers)
  set(prefix "${TENURE_CACHE}/conda/${environment}")
  add_library(engine::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(engine::${name} INTERFACE "${prefix}/${headers}")
  foreach(library IN LISTS ARGN)
    target_link_libraries(engine::${name} INTERFACE "${prefix}/lib/lib${library}.so")
  endforeach()
  # The engine needs the newer C++ runtime beside it, which the linker does not look at.
  target_link_options(engine::${name} INTERFACE LINKER:--allow-shlib-undefined LINKER:--disable-new-dtags)
endfunction()

tenure_engine(onnxruntime onnxruntime include/onnxruntime/core/session onnxruntime)
tenure_engine(ggml llama include ggml ggml-base)
tenure_engine(llama llama include llama ggml ggml-base)
