# The declarations that stand in for other projects' headers, against the real ones.
tenure_test(engines LINK tenure_base cuda_headers)
if(NOT TARGET engines_test)
  return()
endif()
target_include_directories(engines_test SYSTEM PRIVATE
                           $<TARGET_PROPERTY:engine::onnxruntime,INTERFACE_INCLUDE_DIRECTORIES>
                           $<TARGET_PROPERTY:engine::llama,INTERFACE_INCLUDE_DIRECTORIES>
                           "${TENURE_CACHE}/conda/jdk25/lib/jvm/include" "${TENURE_CACHE}/conda/jdk25/lib/jvm/include/linux")
