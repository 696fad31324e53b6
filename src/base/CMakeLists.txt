tenure_sources(sources)
list(FILTER sources EXCLUDE REGEX "/base/guest/")
tenure_part(base SOURCES ${sources} LINK Threads::Threads ${CMAKE_DL_LIBS})
# Only fmt's headers are used: text.cpp holds its one compiled copy, so no libfmt is needed at run time.
target_include_directories(tenure_base SYSTEM PUBLIC
                           $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tenure_base PUBLIC TENURE_VERSION="${PROJECT_VERSION}")

# For the libraries that run the recorder's thread. A sanitized build must see its own calls.
add_library(tenure_guest_runtime INTERFACE)
if(NOT TENURE_SANITIZE)
  target_sources(tenure_guest_runtime INTERFACE guest/descriptors.cpp guest/exceptions.cpp guest/operator_new.cpp)
endif()
