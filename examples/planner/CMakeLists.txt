tenure_program(planner_reserve SOURCES reserve.cpp LINK tenure)
tenure_program(planner_ggml_graph SOURCES ggml_graph.cpp LINK tenure engine::ggml)
