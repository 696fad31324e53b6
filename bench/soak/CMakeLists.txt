add_library(own_memory MODULE EXCLUDE_FROM_ALL own_memory.c)
set_target_properties(own_memory PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
add_custom_target(bench-soak DEPENDS own_memory)
