add_executable(bench-pool EXCLUDE_FROM_ALL main.cpp engines.cpp patterns.cpp)
set_target_properties(bench-pool PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
target_include_directories(bench-pool PRIVATE "${PROJECT_SOURCE_DIR}/bench")
target_include_directories(bench-pool SYSTEM PRIVATE
                           $<TARGET_PROPERTY:engine::onnxruntime,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(bench-pool PRIVATE tenure_base)
