# Programs on Vulkan, on NVIDIA's libraries and on PyTorch's reports of GPU memory. They know nothing of tenure.
add_compile_options(-g -O0)
# Tests compare the lines in their debug information.
set(CMAKE_C_COMPILER_LAUNCHER "")

tenure_program(vulkan_client SOURCES vulkan_client.c LINK vulkan)
tenure_program(offloaded_llama SOURCES offloaded_llama.c LINK engine::llama)
tenure_program(runtime_table SOURCES runtime_table.c LINK ${CMAKE_DL_LIBS})
tenure_program(with_linked_runtime SOURCES with_linked_runtime.c linked_runtime.c LINK cuda_test_driver cuda_headers)
set_source_files_properties(linked_runtime.c PROPERTIES COMPILE_OPTIONS -g0)

add_library(torch_reports MODULE torch_reports.cpp)
set_target_properties(torch_reports PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs"
                      CXX_VISIBILITY_PRESET default)
target_include_directories(torch_reports PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(torch_reports PRIVATE engine::torch)
