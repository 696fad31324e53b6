tenure_program(bench-lifetime SOURCES main.cpp LINK tenure benchmark::benchmark_main)
set_target_properties(bench-lifetime PROPERTIES EXCLUDE_FROM_ALL ON)
