# What the command and the bindings use too, and so needs no hook.
file(GLOB frames CONFIGURE_DEPENDS authors.cpp */marks.cpp */frames.cpp */protocol.cpp)
tenure_part(frames SOURCES ${frames} LINK tenure_base)

tenure_sources(sources)
list(REMOVE_ITEM sources ${frames})
tenure_part(runtimes SOURCES ${sources} LINK tenure_frames tenure_holders tenure_hook)

add_subdirectory(dotnet)
