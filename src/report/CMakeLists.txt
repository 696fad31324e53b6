find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)
tenure_layer(report tenure_record nlohmann_json::nlohmann_json PkgConfig::libdw)
