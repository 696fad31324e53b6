# Programs for tests/e2e/test_guard.py. They know nothing of tenure.
add_compile_options(-g)
# Tests compare the paths in their debug information, and the compiler's cache may hold another checkout's.
set(CMAKE_C_COMPILER_LAUNCHER "")
set(CMAKE_CXX_COMPILER_LAUNCHER "")

# Compilers start a function differently at each level.
foreach(level 0 2)
  add_library(later_llama_O${level} SHARED later_llama.c)
  target_compile_options(later_llama_O${level} PRIVATE -O${level})
  target_link_options(later_llama_O${level} PRIVATE LINKER:-z,lazy)
  set_target_properties(later_llama_O${level} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
endforeach()

add_library(llama_plugin SHARED llama_plugin.c)
target_link_libraries(llama_plugin PRIVATE engine::llama)
target_link_options(llama_plugin PRIVATE LINKER:-z,now LINKER:-z,relro)
set_target_properties(llama_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")

add_library(guarded_llama_main OBJECT guarded_llama.cpp)
target_link_libraries(guarded_llama_main PUBLIC engine::llama Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(guarded_llama_main PRIVATE -O0)
tenure_program(guarded_llama LINK guarded_llama_main -Wl,-z,lazy)
tenure_program(guarded_llama_own_malloc SOURCES own_malloc.c LINK guarded_llama_main)
tenure_program(async_runs SOURCES async_runs.c LINK engine::onnxruntime Threads::Threads)
