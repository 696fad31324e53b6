# The .NET start-up hook needs an SDK to build. Without one, C# programs are watched but get no C# lines.
find_program(TENURE_DOTNET dotnet HINTS "$ENV{TENURE_CACHE}/conda/dotnet/lib/dotnet" "$ENV{DOTNET_ROOT}")
if(TENURE_DOTNET)
  file(REAL_PATH "${TENURE_DOTNET}" dotnet)
  cmake_path(GET dotnet PARENT_PATH dotnet_root)
  file(GLOB compilers "${dotnet_root}/sdk/*/Roslyn/bincore/csc.dll")
  file(GLOB references "${dotnet_root}/packs/NETStandard.Library.Ref/*/ref/netstandard2.1/netstandard.dll"
                       "${dotnet_root}/sdk/*/ref/netstandard.dll")
endif()
if(compilers AND references)
  list(GET compilers 0 compiler)
  list(GET references 0 reference)
  set(hook "${PROJECT_BINARY_DIR}/lib/tenure-startup-hook.dll")
  add_custom_command(OUTPUT "${hook}" DEPENDS StartupHook.cs VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory "${PROJECT_BINARY_DIR}/lib"
    COMMAND ${CMAKE_COMMAND} -E env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "${dotnet}" "${compiler}" -nologo -noconfig
            -nostdlib -target:library -optimize -deterministic -nullable:enable -warn:9999 -warnaserror -langversion:9
            "-reference:${reference}" "-out:${hook}" "${CMAKE_CURRENT_SOURCE_DIR}/StartupHook.cs")
  add_custom_target(tenure-startup-hook ALL DEPENDS "${hook}")
  add_dependencies(product tenure-startup-hook)
  install(FILES "${hook}" TYPE LIB)
else()
  message(STATUS "No .NET SDK: tenure run will show no C# lines")
endif()
