tenure_test(adapters ASAN TSAN LINK tenure cuda_test_driver cuda_headers)
if(TARGET adapters_test)
  target_include_directories(adapters_test PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_include_directories(adapters_test SYSTEM PRIVATE
                             $<TARGET_PROPERTY:engine::onnxruntime,INTERFACE_INCLUDE_DIRECTORIES>)
endif()
