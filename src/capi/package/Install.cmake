# The library, its headers, and what find_package(tenure) and pkg-config read. The prefix can be moved afterwards.
include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tenure")

install(TARGETS tenure EXPORT tenure INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/tenure" TYPE INCLUDE)
install(EXPORT tenure NAMESPACE tenure:: FILE tenureConfig.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(tenureConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/tenureConfigVersion.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH headers_from_library "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(package/tenure.pc.in tenure.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/tenure.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
