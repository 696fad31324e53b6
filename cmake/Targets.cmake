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

# Moves the sources whose path matches PATTERN from the list named FROM into RESULT.
function(tenure_take result from pattern)
  set(taken ${${from}})
  list(FILTER taken INCLUDE REGEX "${pattern}")
  list(FILTER ${from} EXCLUDE REGEX "${pattern}")
  set(${result} ${taken} PARENT_SCOPE)
  set(${from} ${${from}} PARENT_SCOPE)
endfunction()

# A part's sources are compiled as one unit, so their private names must differ, and a program that uses one of them
# gets the exports and the start-up code of all. These are compiled, and linked, each by itself.
function(tenure_apart)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# tenure_part(NAME [OBJECT] SOURCES FILE... LINK LIBRARY...): the static library tenure_NAME. With OBJECT, all of it
# goes into each target that names it.
function(tenure_part name)
  cmake_parse_arguments(arg "OBJECT" "" "SOURCES;LINK" ${ARGN})
  if(arg_OBJECT)
    add_library(tenure_${name} OBJECT ${arg_SOURCES})
  else()
    add_library(tenure_${name} STATIC ${arg_SOURCES})
  endif()
  target_include_directories(tenure_${name} PUBLIC "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(tenure_${name} PUBLIC ${arg_LINK})
endfunction()

# tenure_layer(NAME [LIBRARY...]): the same, from every source below this folder.
function(tenure_layer name)
  tenure_sources(sources)
  tenure_part(${name} SOURCES ${sources} LINK ${ARGN})
endfunction()

# For code outside the watched process that is about as fast at -O1, which compiles in three quarters of the time.
function(tenure_optimise_lightly target)
  if(NOT TENURE_SANITIZE)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
endfunction()

# For a library that loads into other people's processes: it exports only what EXPORTS lists, carries
# its own C++ runtime, and is never unloaded, because its threads and hooks outlive any dlclose.
function(tenure_link_as_guest target exports)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete LINKER:-z,now)
  if(NOT TENURE_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--no-undefined)
  endif()
endfunction()

# The same, for a library of the product.
function(tenure_guest_library target exports)
  tenure_link_as_guest(${target} "${exports}")
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  add_dependencies(product ${target})
endfunction()
