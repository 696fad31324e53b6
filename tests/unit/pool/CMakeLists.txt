tenure_test(pool ASAN TSAN LINK tenure_pool cuda_test_driver cuda_headers)
# The contract suite alone, on the machine's own driver. It needs no other file, and is part of the GPU bundle.
tenure_test(gpu SOURCES contract_test.cpp LINK tenure_pool)
if(TARGET gpu_test)
  target_compile_definitions(gpu_test PRIVATE TENURE_REAL_DRIVER)
  target_link_options(gpu_test PRIVATE -static-libstdc++ -static-libgcc)
endif()
