tenure_sources(sources)
add_library(tenure-agent SHARED ${sources})
target_link_libraries(tenure-agent PRIVATE tenure tenure_engines)
tenure_guest_library(tenure-agent "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# An RPATH, unlike a RUNPATH, comes before the host's LD_LIBRARY_PATH, which may have another libtenure.
target_link_options(tenure-agent PRIVATE LINKER:--disable-new-dtags LINKER:-Bsymbolic-functions)
install(TARGETS tenure-agent)
