# Apart from libtenure, whose RegisterCustomOps would otherwise stand in for that of a real custom-op library.
add_library(tenure-onnxruntime SHARED custom_op.c)
target_link_libraries(tenure-onnxruntime PRIVATE tenure)
set_target_properties(tenure-onnxruntime PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
                      INSTALL_RPATH "$ORIGIN")
add_dependencies(product tenure-onnxruntime)
install(TARGETS tenure-onnxruntime)
