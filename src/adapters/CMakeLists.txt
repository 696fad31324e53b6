tenure_layer(adapters tenure_heap)
set_source_files_properties(custom_op/custom_op.c PROPERTIES HEADER_FILE_ONLY ON)
add_subdirectory(custom_op)
