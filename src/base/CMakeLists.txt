tenure_layer(base Threads::Threads ${CMAKE_DL_LIBS})
# Only fmt's headers are used: text.cpp holds its one compiled copy, so no libfmt is needed at run time.
target_include_directories(tenure_base SYSTEM PUBLIC
                           $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tenure_base PUBLIC TENURE_VERSION="${PROJECT_VERSION}")
