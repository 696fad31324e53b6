tenure_sources(sources)
tenure_take(guest sources "/base/guest/")
tenure_part(base SOURCES ${sources} LINK Threads::Threads ${CMAKE_DL_LIBS})
# They run code at load. text.cpp has to be the first to include fmt.
tenure_apart(standard_error.cpp thread_start.cpp text.cpp)
# Only fmt's headers are used: text.cpp holds its one compiled copy, so no libfmt is needed at run time.
target_include_directories(tenure_base SYSTEM PUBLIC
                           $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES> "${PROTOZERO_INCLUDE_DIR}")
target_compile_definitions(tenure_base PUBLIC TENURE_VERSION="${PROJECT_VERSION}")

# For the libraries that run the recorder's thread. A sanitized build must see its own calls.
if(TENURE_SANITIZE)
  add_library(tenure_guest_runtime INTERFACE)
else()
  tenure_part(guest_runtime OBJECT SOURCES ${guest} LINK tenure_base)
  # They define functions that the system's headers declare otherwise.
  tenure_apart(${guest})
endif()
