tenure_test(plan ASAN TSAN SOURCES solve_test.cpp LINK tenure_plan)
tenure_test(plan_input ASAN SOURCES graph_test.cpp buffer_table_test.cpp LINK tenure_plan)
tenure_test(reserve ASAN SOURCES reserve_test.cpp LINK tenure cuda_test_driver)
tenure_test(ggml SOURCES ggml_test.cpp LINK tenure engine::ggml)
