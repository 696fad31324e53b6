# Built with the tests, one of which runs the bundle.
add_executable(bench-gpu main.cpp)
set_target_properties(bench-gpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
target_include_directories(bench-gpu PRIVATE "${PROJECT_SOURCE_DIR}/bench")
target_link_libraries(bench-gpu PRIVATE tenure_pool cuda_headers)
target_link_options(bench-gpu PRIVATE -static-libstdc++ -static-libgcc)
