# tenure_fuzzer(NAME [ASAN] LINK LIBRARY...): the program fuzz_NAME, from NAME.cpp.
# In the fuzz preset it is a libFuzzer program. Otherwise it is a test that replays cases/NAME, and runs once: under
# the sanitizers with ASAN, for layers that they build anyway, and else in the plain build.
function(tenure_fuzzer name)
  cmake_parse_arguments(arg "ASAN" "" "LINK" ${ARGN})
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LINK})
  if(TENURE_SANITIZE MATCHES "fuzzer")
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    return()
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
  target_compile_options(fuzz_${name} PRIVATE -O0)
  if(arg_ASAN AND TENURE_SANITIZE MATCHES "address")
    add_dependencies(sanitized fuzz_${name})
  elseif(NOT arg_ASAN AND NOT TENURE_SANITIZE)
    set_target_properties(fuzz_${name} PROPERTIES EXCLUDE_FROM_ALL OFF)
    add_dependencies(emulated fuzz_${name})
  else()
    return()
  endif()
  file(GLOB cases CONFIGURE_DEPENDS cases/${name}/*)
  add_test(NAME fuzz.${name} COMMAND fuzz_${name} ${cases})
endfunction()

add_library(fuzz_replay OBJECT EXCLUDE_FROM_ALL replay.c)

tenure_fuzzer(units ASAN LINK tenure_base)
tenure_fuzzer(csv ASAN LINK tenure_plan)
tenure_fuzzer(gguf ASAN LINK tenure_model)
tenure_fuzzer(onnx ASAN LINK tenure_model)
tenure_fuzzer(safetensors ASAN LINK tenure_model)
tenure_fuzzer(c_abi ASAN LINK tenure cuda_test_driver)
tenure_fuzzer(recording LINK tenure_report)

if(TENURE_SANITIZE MATCHES "fuzzer")
  # tenure declares the driver's types under names of its own, which clang would report at every call.
  target_compile_options(cuda_test_driver PRIVATE -fno-sanitize=function)
endif()
