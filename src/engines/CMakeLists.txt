# Part of the agent, which defines what watcher.hpp declares.
tenure_layer(engines tenure_record)

set(script "${CMAKE_CURRENT_SOURCE_DIR}/onnxruntime/watch_module.py")
set_source_files_properties(onnxruntime/python_module.cpp PROPERTIES
                            OBJECT_DEPENDS "${script}" COMPILE_DEFINITIONS TENURE_WATCH_MODULE="${script}")
