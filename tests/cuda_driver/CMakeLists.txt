# cuda_headers: NVIDIA's cuda.h, for tests and benchmarks.
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE "${TENURE_CACHE}/conda/cuda/targets/x86_64-linux/include")

# build/cuda-test-driver/libcuda.so.1. Link a test to it, or put that folder on LD_LIBRARY_PATH.
tenure_sources(sources)
add_library(cuda_test_driver SHARED ${sources})
set_target_properties(cuda_test_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/cuda-test-driver")
target_compile_options(cuda_test_driver PRIVATE -O0)
target_include_directories(cuda_test_driver PUBLIC "${PROJECT_SOURCE_DIR}/tests" PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(cuda_test_driver PRIVATE cuda_headers)
# Like the real driver, it hands out its own functions even when others of the same names are preloaded.
target_link_options(cuda_test_driver PRIVATE LINKER:-Bsymbolic-functions INTERFACE LINKER:--no-as-needed)
