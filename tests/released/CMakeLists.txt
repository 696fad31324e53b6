# In the oldest standards that the headers promise. A new warning, as for a deprecated name, breaks no program.
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
add_compile_options(-Wno-error)

tenure_program(released_c_client SOURCES clients/client.c LINK tenure)
tenure_program(released_cpp_client SOURCES clients/client.cpp LINK tenure engine::ggml engine::onnxruntime)
tenure_program(released_variables SOURCES clients/variables.c LINK tenure)
