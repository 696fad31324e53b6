# What a wheel from pip carries, so that the command runs on a machine without libdw. The libraries stay shared,
# which lets users replace them, as libdw's licence asks. They have a folder of their own, where the agent cannot find
# them and bring them into a watched process.
file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(tenure_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${libraries}/tenure")
# An RPATH, unlike a RUNPATH, also serves what those libraries need in turn.
target_link_options(tenure_cli PRIVATE LINKER:--disable-new-dtags)
if(NOT TENURE_SANITIZE)
  target_link_options(tenure_cli PRIVATE -static-libstdc++)
endif()

if(NOT SKBUILD)
  set(on_request EXCLUDE_FROM_ALL)
endif()
cmake_path(GET TENURE_LIBEVENT PARENT_PATH libevent_folder)
install(CODE "set(folder \"${CMAKE_INSTALL_LIBDIR}/tenure\")
              set(found_in \"${libdw_LIBRARY_DIRS};${libevent_folder}\")" COMPONENT carried ${on_request})
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:tenure_cli>" RESOLVED_DEPENDENCIES_VAR needed
       DIRECTORIES ${found_in} PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt))\\.so")
  foreach(library IN LISTS needed)
    # A wheel has no links, so each file takes the name that is asked for.
    get_filename_component(name "${library}" NAME)
    get_filename_component(library "${library}" REALPATH)
    file(INSTALL DESTINATION "${CMAKE_INSTALL_PREFIX}/${folder}" TYPE FILE RENAME "${name}" FILES "${library}")
  endforeach()
]] COMPONENT carried ${on_request})

# The notices of what is carried or compiled in, where the system has them in Debian's place.
foreach(package libbz2-1.0 libcli11-dev libdw-dev libevent-dev libfmt-dev libiberty-dev liblzma5
                libprotozero-dev libzstd1 nlohmann-json3-dev)
  if(EXISTS "/usr/share/doc/${package}/copyright")
    install(FILES "/usr/share/doc/${package}/copyright" DESTINATION "${CMAKE_INSTALL_DOCDIR}/third-party"
            RENAME "${package}.txt" COMPONENT notices ${on_request})
  endif()
endforeach()
