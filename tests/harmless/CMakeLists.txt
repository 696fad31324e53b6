# Correct programs that a careless watcher would harm, and libraries to preload beside the agent.
add_compile_options(-g)

function(harmless_library name source)
  add_library(${name} SHARED ${source})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
endfunction()

harmless_library(other_wrapper other_wrapper.c)
harmless_library(failing_allocations failing_allocations.c)
harmless_library(first_plugin plugin.c)
harmless_library(second_plugin plugin.c)
target_compile_definitions(first_plugin PRIVATE MAKER=first_maker)
target_compile_definitions(second_plugin PRIVATE MAKER=second_maker)

tenure_program(awkward SOURCES awkward.c wrong_tables.S LINK Threads::Threads ${CMAKE_DL_LIBS})
tenure_program(stack_end SOURCES stack_end.c LINK engine::llama)
tenure_program(brief_onnxruntime SOURCES brief_onnxruntime.c LINK engine::onnxruntime)
tenure_program(brief_llama SOURCES brief_llama.c LINK engine::llama)
