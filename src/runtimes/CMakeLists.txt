# What the command and the bindings use too, and so needs no hook.
file(GLOB frames CONFIGURE_DEPENDS authors.cpp */marks.cpp */frames.cpp */protocol.cpp)
tenure_part(frames SOURCES ${frames} LINK tenure_base)

tenure_sources(sources)
list(REMOVE_ITEM sources ${frames})

# The walks of each runtime's heap, which libtenure makes too. It must not get the rest, which has the agent's exports.
set(walks classes code_objects diagnostics heap_walk naming objects one_object population profiler take_lock types
          walk_thread)
list(JOIN walks "|" walks)
tenure_take(walk_sources sources "/(${walks})\\.c(pp)?$")
tenure_part(walks SOURCES ${walk_sources} LINK tenure_frames tenure_holders tenure_hook)
tenure_part(runtimes SOURCES ${sources} LINK tenure_walks)

add_subdirectory(dotnet)
