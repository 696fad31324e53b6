# The Python package: laid out in build/python for ./dev, or installed into a wheel by scikit-build-core.
if(NOT SKBUILD)
  set(Python_EXECUTABLE "${TENURE_PYTHON}")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(python_extension NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tenure ${sources})
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(python_extension PRIVATE tenure)
add_dependencies(python_extension tenure-onnxruntime)
# It has no search path, because the package chooses the one libtenure and loads it first.
set(package "${PROJECT_BINARY_DIR}/python/tenure")
set_target_properties(python_extension PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}"
                      SKIP_BUILD_RPATH ON)

if(SKBUILD)
  install(TARGETS python_extension LIBRARY DESTINATION .)
  file(GLOB notice "${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE")
  if(notice)
    install(FILES "${notice}" DESTINATION "${CMAKE_INSTALL_DOCDIR}/third-party" RENAME nanobind.txt)
  endif()
else()
  file(MAKE_DIRECTORY "${package}")
  file(GLOB modules CONFIGURE_DEPENDS tenure/*.py tenure/*.pyi tenure/py.typed)
  foreach(target IN LISTS modules ITEMS "${PROJECT_BINARY_DIR}/lib" "${PROJECT_BINARY_DIR}/bin")
    cmake_path(GET target FILENAME name)
    file(CREATE_LINK "${target}" "${package}/${name}" SYMBOLIC)
  endforeach()
  # pytest finds its plug-ins among installed distributions.
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/pytest_tenure" "${package}/../pytest_tenure" SYMBOLIC)
  file(WRITE "${package}-${PROJECT_VERSION}.dist-info/METADATA" "Metadata-Version: 2.1\nName: tenure\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE "${package}-${PROJECT_VERSION}.dist-info/entry_points.txt" "[pytest11]\ntenure = pytest_tenure\n")
endif()
