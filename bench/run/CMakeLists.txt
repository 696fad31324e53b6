tenure_program(malloc_loop SOURCES malloc_loop.c)
set_target_properties(malloc_loop PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(bench-run DEPENDS malloc_loop ort_client)
