find_package(CLI11 REQUIRED)
# Static where the system has that, so that the command needs no further library to run.
find_library(TENURE_LIBEVENT NAMES libevent.a event REQUIRED)
tenure_sources(sources)
add_executable(tenure_cli ${sources})
target_link_libraries(tenure_cli PRIVATE
  CLI11::CLI11
  ${TENURE_LIBEVENT}
  tenure_attach
  tenure_backend
  tenure_plan
  tenure_report
  tenure_backend
  tenure_model
)
file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_source_files_properties(agent_variables.cpp PROPERTIES COMPILE_DEFINITIONS TENURE_LIBRARIES_FROM_PROGRAMS="${libraries}")
set_target_properties(tenure_cli PROPERTIES OUTPUT_NAME tenure RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Parsing arguments needs no speed, and CLI11 takes half a minute to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(product tenure_cli)
install(TARGETS tenure_cli)
