# What `./dev build` makes.
add_custom_target(product)

# Adds each folder directly below the given ones that has a CMakeLists.txt.
function(tenure_add_subdirectories)
  foreach(parent IN LISTS ARGN)
    file(GLOB lists CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt")
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH folder)
      add_subdirectory("${folder}")
    endforeach()
  endforeach()
endfunction()

# Every source below this folder, but for those whose name ends in that of another processor.
function(tenure_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.c *.S)
  set(others ${TENURE_PROCESSORS})
  list(REMOVE_ITEM others ${CMAKE_SYSTEM_PROCESSOR})
  list(JOIN others "|" others)
  list(FILTER sources EXCLUDE REGEX "_(${others})\\.[a-zS]+$")
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# tenure_part(NAME SOURCES FILE... LINK LIBRARY...): the static library tenure_NAME.
function(tenure_part name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_library(tenure_${name} STATIC ${arg_SOURCES})
  target_include_directories(tenure_${name} PUBLIC "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(tenure_${name} PUBLIC ${arg_LINK})
endfunction()

# tenure_layer(NAME [LIBRARY...]): the same, from every source below this folder.
function(tenure_layer name)
  tenure_sources(sources)
  tenure_part(${name} SOURCES ${sources} LINK ${ARGN})
endfunction()

# For a library that loads into other people's processes: it exports only what EXPORTS lists, carries
# its own C++ runtime, and is never unloaded, because its threads and hooks outlive any dlclose.
function(tenure_guest_library target exports)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
                        LINK_DEPENDS "${exports}")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete LINKER:-z,now)
  if(NOT TENURE_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--no-undefined)
  endif()
  add_dependencies(product ${target})
endfunction()
