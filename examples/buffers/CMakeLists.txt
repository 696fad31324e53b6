tenure_program(decode_loop SOURCES decode_loop.cpp LINK tenure)
