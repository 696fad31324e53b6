tenure_test(record ASAN LINK tenure_record)
if(TARGET record_test)
  target_compile_definitions(record_test PRIVATE TENURE_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
endif()
