# Part of the agent, which defines what watcher.hpp declares.
tenure_layer(engines tenure_record)

set(script "${CMAKE_CURRENT_SOURCE_DIR}/onnxruntime/watch_module.py")
set(pool_script "${CMAKE_CURRENT_SOURCE_DIR}/onnxruntime/pool_module.py")
set_source_files_properties(onnxruntime/python_module.cpp PROPERTIES
                            OBJECT_DEPENDS "${script};${pool_script}"
                            COMPILE_DEFINITIONS "TENURE_WATCH_MODULE=\"${script}\";TENURE_POOL_MODULE=\"${pool_script}\"")
