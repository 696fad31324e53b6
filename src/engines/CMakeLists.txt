# Each folder with a descriptor.hpp is an engine. Its pooling*.cpp go into libtenure, and its other sources into the
# agent. Nothing else has to name it.
file(GLOB descriptors CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */descriptor.hpp)
file(GLOB pooling CONFIGURE_DEPENDS */pooling*.cpp)
file(GLOB hooks CONFIGURE_DEPENDS */*.cpp)
list(REMOVE_ITEM hooks ${pooling})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${descriptors})

foreach(descriptor IN LISTS descriptors)
  cmake_path(GET descriptor PARENT_PATH engine)
  set(folder "${CMAKE_CURRENT_SOURCE_DIR}/${engine}")
  string(APPEND engine_list " ENGINE(${engine})")
  string(APPEND includes "#include \"engines/${descriptor}\"\n")
  if("${folder}/pooling.cpp" IN_LIST pooling)
    string(APPEND pooled_list " ENGINE(${engine})")
  endif()

  file(READ "${descriptor}" text)
  string(REGEX MATCHALL " ENTRY\\([A-Za-z0-9_]+" symbols "${text}")
  list(TRANSFORM symbols REPLACE " ENTRY\\(" "")
  set_property(GLOBAL APPEND PROPERTY TENURE_ENTRY_POINTS ${symbols})

  file(GLOB scripts CONFIGURE_DEPENDS "${folder}/*.py")
  if(scripts)
    set_source_files_properties("${folder}/python_module.cpp" PROPERTIES OBJECT_DEPENDS "${scripts}"
                                COMPILE_OPTIONS "-Wa,-I${folder}")
  endif()
  tenure_add_subdirectories("${engine}")
endforeach()

set(generated "${PROJECT_BINARY_DIR}/generated")
configure_file(folders.hpp.in "${generated}/engines/folders.hpp" @ONLY)
file(CONFIGURE OUTPUT "${generated}/engines/descriptors.hpp" CONTENT "#pragma once\n\n${includes}")

tenure_part(engines SOURCES registry.cpp LINK tenure_frames)
target_include_directories(tenure_engines PUBLIC "${generated}")
tenure_part(engine_pooling SOURCES function_pair.cpp setup_lock.cpp ${pooling}
            LINK tenure_engines tenure_heap tenure_hook)
tenure_part(engine_hooks SOURCES hooking.cpp ${hooks} LINK tenure_engines tenure_runtimes)
