# A toolchain for the unit tests on aarch64: Debian's cross compiler, and the Arm Debian that `./dev test arm` installs.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_SYSROOT "$ENV{TENURE_CACHE}/debian/arm-aarch64")
# This machine has the libraries that are only headers. For this processor GCC 12 also warns of paths that cannot be.
set(CMAKE_CXX_FLAGS_INIT "-idirafter /usr/include -Wno-stringop-overflow -Wno-array-bounds")
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_LIBDIR} "${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig")
file(GLOB fmt_DIR /usr/lib/*/cmake/fmt)
