# A toolchain for packages: this machine's GCC for TENURE_PROCESSOR, with the headers and libraries of glibc 2.28 and a
# C++ runtime that was built for it. `./dev package` installs them all under TENURE_CACHE.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TENURE_PROCESSOR TENURE_CACHE)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${TENURE_PROCESSOR})
set(CMAKE_C_COMPILER ${TENURE_PROCESSOR}-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${TENURE_PROCESSOR}-linux-gnu-g++)

set(tools "${TENURE_CACHE}/conda/portable-${TENURE_PROCESSOR}")
set(triple ${TENURE_PROCESSOR}-conda-linux-gnu)
set(glibc "${tools}/${triple}/sysroot")
file(GLOB runtime "${tools}/lib/gcc/${triple}/*")
set(TENURE_PORTABLE_LIBRARIES "${TENURE_CACHE}/debian/portable-${TENURE_PROCESSOR}")
set(libraries "${TENURE_PORTABLE_LIBRARIES}/usr/lib/${TENURE_PROCESSOR}-linux-gnu")

# Debian's cross compiler searches its own glibc whatever the root is, so every folder is named.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include OUTPUT_VARIABLE built_in
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(root "--sysroot=${glibc} -nostdinc")
# The last has the libraries that are only headers.
set(c_headers "-idirafter ${built_in} -idirafter ${glibc}/usr/include"
              "-idirafter ${TENURE_PORTABLE_LIBRARIES}/usr/include -idirafter /usr/include")
list(JOIN c_headers " " c_headers)
set(CMAKE_C_FLAGS_INIT "${root} ${c_headers}")
set(CMAKE_CXX_FLAGS_INIT "${root} -idirafter ${runtime}/include/c++ -idirafter ${runtime}/include/c++/${triple} ${c_headers}")
set(needed_in_turn "${glibc}/lib64:${libraries}:${TENURE_PORTABLE_LIBRARIES}/lib/${TENURE_PROCESSOR}-linux-gnu")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-B${runtime} -B${glibc}/usr/lib64 -Wl,-rpath-link,${needed_in_turn}")
endforeach()
# Before glibc 2.34 these were libraries of their own.
set(CMAKE_C_STANDARD_LIBRARIES "-Wl,--as-needed -lpthread -ldl")
set(CMAKE_CXX_STANDARD_LIBRARIES "${CMAKE_C_STANDARD_LIBRARIES}")

set(CMAKE_FIND_ROOT_PATH "${TENURE_PORTABLE_LIBRARIES}")
set(CMAKE_LIBRARY_ARCHITECTURE ${TENURE_PROCESSOR}-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_LIBDIR} "${libraries}/pkgconfig")
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${TENURE_PORTABLE_LIBRARIES}")
set(ZLIB_LIBRARY "${libraries}/libz.a")
file(GLOB fmt_DIR /usr/lib/*/cmake/fmt)
