# Each uses the library only if it is told to, so it also stands for an unmodified program.
tenure_program(pooled_onnxruntime SOURCES pooled_onnxruntime.cpp LINK tenure engine::onnxruntime)
tenure_program(pooled_llama SOURCES pooled_llama.cpp LINK tenure engine::llama)
target_compile_options(pooled_onnxruntime PRIVATE -O0 -g)
target_compile_options(pooled_llama PRIVATE -O0 -g)

tenure_program(onnxruntime_settings SOURCES onnxruntime_settings.cpp LINK tenure ${CMAKE_DL_LIBS})
target_include_directories(onnxruntime_settings SYSTEM PRIVATE
                           $<TARGET_PROPERTY:engine::onnxruntime,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(onnxruntime_settings PRIVATE -O0)
# For the newer C++ runtime that the engine needs.
set_target_properties(onnxruntime_settings PROPERTIES BUILD_RPATH "${TENURE_CACHE}/conda/onnxruntime/lib")

tenure_engine(torch torch include c10)
add_library(engine_blocks OBJECT engine_blocks.cpp)
target_link_libraries(engine_blocks PUBLIC tenure ${CMAKE_DL_LIBS})
target_compile_options(engine_blocks PUBLIC -O0)
foreach(engine ggml onnxruntime torch)
  tenure_program(blocks_${engine} SOURCES blocks_${engine}.cpp LINK engine_blocks engine::${engine})
endforeach()
target_compile_options(blocks_torch PRIVATE -fopenmp)
target_link_libraries(blocks_torch PRIVATE "${TENURE_CACHE}/conda/torch/lib/libomp.so")

add_library(failing_malloc MODULE failing_malloc.c)
set_target_properties(failing_malloc PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
