# Ends the configuration with what scripts/missing.sh says for these arguments.
function(tenure_stop_for)
  execute_process(COMMAND bash "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../scripts/missing.sh" ${ARGN} ERROR_VARIABLE text)
  # CMake refills each line that is not indented.
  string(REPLACE "\n" "\n " text " ${text}")
  message(FATAL_ERROR "${text}")
endfunction()

# Without a compiler, project() would stop before anything else is looked for.
function(tenure_require_compiler)
  if(CMAKE_CXX_COMPILER OR CMAKE_TOOLCHAIN_FILE OR DEFINED ENV{CXX} OR DEFINED ENV{CMAKE_TOOLCHAIN_FILE})
    return()
  endif()
  find_program(compiler NAMES c++ g++ clang++ NO_CACHE)
  if(NOT compiler)
    tenure_stop_for(--look-for cmake)
  endif()
endfunction()
