tenure_program(on_demand SOURCES on_demand.c LINK tenure)
tenure_program(on_demand_cpp SOURCES on_demand.cpp LINK tenure)
