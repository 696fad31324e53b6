tenure_program(forgotten_holder SOURCES forgotten_holder.cpp LINK tenure)
tenure_program(first_scope SOURCES first_scope.c LINK tenure)
