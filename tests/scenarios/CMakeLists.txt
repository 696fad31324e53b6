tenure_test(scenarios ASAN LINK tenure)
if(TARGET scenarios_test)
  target_compile_definitions(scenarios_test PRIVATE SCENARIOS="${CMAKE_CURRENT_SOURCE_DIR}/lifetimes.txt")
endif()
