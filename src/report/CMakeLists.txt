find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)
find_library(IBERTY_LIBRARY iberty REQUIRED) # demangles C++ and Rust
tenure_layer(report tenure_record tenure_engines nlohmann_json::nlohmann_json PkgConfig::libdw ${IBERTY_LIBRARY})

file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_source_files_properties(page_files.S PROPERTIES OBJECT_DEPENDS "${page_files}"
                            COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/page")
