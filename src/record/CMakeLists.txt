tenure_layer(record tenure_base ZLIB::ZLIB)

file(GLOB shared *.hpp recorder.cpp ../base/stack.hpp ../engines/pools.hpp ../engines/*/pooling.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shared})
foreach(file IN LISTS shared)
  file(READ "${file}" text)
  string(MD5 digest "${digest}${text}")
endforeach()
set_source_files_properties(private_interface.cpp PROPERTIES
                            COMPILE_DEFINITIONS "TENURE_PRIVATE_INTERFACE=\"${PROJECT_VERSION}+${digest}\"")
