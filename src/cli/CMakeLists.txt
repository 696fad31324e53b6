tenure_sources(sources)
list(FILTER sources EXCLUDE REGEX "/cli/run_only/")
# What `tenure run` is made of.
tenure_take(run_sources sources "/cli/(run/[a-z_]+|run_command|terminal|words)\\.cpp$")
tenure_part(run SOURCES ${run_sources} LINK tenure_analysis tenure_backend)
tenure_optimise_lightly(tenure_run)
file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(tenure_run PRIVATE TENURE_LIBRARIES_FROM_PROGRAMS="${libraries}")

add_executable(tenure_cli ${sources})
target_link_libraries(tenure_cli PRIVATE CLI11::CLI11 ${TENURE_LIBEVENT} tenure_attach tenure_model tenure_plan
                      tenure_report tenure_run)
set_target_properties(tenure_cli PROPERTIES OUTPUT_NAME tenure RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Parsing arguments needs no speed, and CLI11 takes half a minute to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(product tenure_cli)
install(TARGETS tenure_cli)
