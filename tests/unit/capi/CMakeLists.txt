tenure_test(capi_core ASAN SOURCES core_test.cpp LINK tenure)
