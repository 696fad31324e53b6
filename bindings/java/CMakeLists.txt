# The JNI shim, and build/java/tenure.jar around it. Without a JDK, the rest of the project still builds.
find_program(TENURE_JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin)
find_program(TENURE_MAVEN mvn)
if(NOT TENURE_JAVAC OR TENURE_SANITIZE)
  return()
endif()
file(REAL_PATH "${TENURE_JAVAC}" javac)
cmake_path(SET jdk_headers NORMALIZE "${javac}/../../include")
if(NOT EXISTS "${jdk_headers}/jvmti.h")
  return()
endif()

add_library(tenure-java-loader MODULE jni/loader.c jni/launcher.c)
target_include_directories(tenure-java-loader PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(tenure-java-loader PRIVATE ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS jni/*.cpp)
add_library(tenure-java MODULE ${sources})
target_link_libraries(tenure-java PRIVATE tenure tenure_engines)

foreach(target tenure-java tenure-java-loader)
  target_include_directories(${target} SYSTEM PRIVATE "${jdk_headers}" "${jdk_headers}/linux")
  tenure_guest_library(${target} "${CMAKE_CURRENT_SOURCE_DIR}/jni/exports.map")
  # The shim binds to the copy that the loader chose, and must never find another.
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
endforeach()

if(TENURE_MAVEN)
  set(output "${PROJECT_BINARY_DIR}/java")
  set(native "${PROJECT_BINARY_DIR}/native")
  set(prefix "${native}/linux-${CMAKE_SYSTEM_PROCESSOR}")
  set(carried tenure tenure-agent tenure-agent-new tenure-onnxruntime tenure-java tenure-java-loader)
  # Debugging information would triple the jar, and the time that packing it takes.
  set(copy COMMAND "${CMAKE_OBJCOPY}" --strip-debug)
  set(copies ${copy} "$<TARGET_FILE:tenure_cli>" "${prefix}/bin/tenure")
  foreach(library IN LISTS carried)
    list(APPEND copies ${copy} "$<TARGET_FILE:${library}>" "${prefix}/lib/$<TARGET_FILE_NAME:${library}>")
  endforeach()
  if(TARGET tenure-startup-hook)
    set(hook "${PROJECT_BINARY_DIR}/lib/tenure-startup-hook.dll")
    list(APPEND copies COMMAND "${CMAKE_COMMAND}" -E copy "${hook}" "${prefix}/lib")
    list(APPEND carried tenure-startup-hook "${hook}")
  endif()
  file(GLOB_RECURSE java_sources CONFIGURE_DEPENDS src/*.java)
  add_custom_command(
    OUTPUT "${output}/tenure.jar"
    COMMAND "${CMAKE_COMMAND}" -E rm -rf "${native}" "${output}/classes/tenure/linux-${CMAKE_SYSTEM_PROCESSOR}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${prefix}/bin" "${prefix}/lib"
    ${copies}
    COMMAND "${CMAKE_COMMAND}" -E env MAVEN_OPTS=-XX:TieredStopAtLevel=1 "${TENURE_MAVEN}" --batch-mode --quiet
            --file "${CMAKE_CURRENT_SOURCE_DIR}/pom.xml" "-Dtenure.output=${output}"
            "-Dtenure.native=${native}" package
    COMMAND "${CMAKE_COMMAND}" -E touch_nocreate "${output}/tenure.jar"
    DEPENDS tenure_cli ${carried} pom.xml ${java_sources}
    COMMENT "Packaging java/tenure.jar"
    VERBATIM)
  if(TENURE_TESTS)
    set(by_default ALL)
  endif()
  add_custom_target(jar ${by_default} DEPENDS "${output}/tenure.jar")
endif()
