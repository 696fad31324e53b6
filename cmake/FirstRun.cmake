# The target first-run: what `./dev run` needs to watch the example, in build/first-run. It links the product's own
# objects, so `./dev build` compiles none of them again. It leaves out the other commands and formats, and the library's
# planner and model sets.
set(folder "${PROJECT_BINARY_DIR}/first-run")

add_library(first-run-library SHARED EXCLUDE_FROM_ALL)
target_link_libraries(first-run-library PRIVATE tenure_capi tenure_guest_runtime)
tenure_link_as_guest(first-run-library "${PROJECT_SOURCE_DIR}/src/capi/exports.map")
set_target_properties(first-run-library PROPERTIES OUTPUT_NAME tenure SOVERSION 1)

add_library(first-run-agent SHARED EXCLUDE_FROM_ALL)
target_link_libraries(first-run-agent PRIVATE first-run-library tenure_agent tenure_guest_runtime)
tenure_link_as_guest(first-run-agent "${PROJECT_BINARY_DIR}/src/agent/exports.map")
set_target_properties(first-run-agent PROPERTIES OUTPUT_NAME tenure-agent INSTALL_RPATH "$ORIGIN")
target_link_options(first-run-agent PRIVATE LINKER:--disable-new-dtags)

add_library(first-run-agent-new SHARED EXCLUDE_FROM_ALL src/agent/operator_new/operator_new.c)
set_target_properties(first-run-agent-new PROPERTIES OUTPUT_NAME tenure-agent-new)

set_target_properties(first-run-library first-run-agent first-run-agent-new
                      PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}/lib")

add_executable(first-run EXCLUDE_FROM_ALL src/cli/run_only/main.cpp)
target_link_libraries(first-run PRIVATE tenure_run)
set_target_properties(first-run PROPERTIES OUTPUT_NAME tenure-run RUNTIME_OUTPUT_DIRECTORY "${folder}/bin")
add_dependencies(first-run first-run-agent first-run-agent-new)
