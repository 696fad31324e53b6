add_custom_target(bench-java)
if(TARGET jar)
  add_dependencies(bench-java jar)
endif()
