# Each uses the library only if it is told to, so it also stands for an unmodified program.
tenure_program(pooled_onnxruntime SOURCES pooled_onnxruntime.cpp LINK tenure engine::onnxruntime)
tenure_program(pooled_llama SOURCES pooled_llama.cpp LINK tenure engine::llama)
target_compile_options(pooled_onnxruntime PRIVATE -O0 -g)
target_compile_options(pooled_llama PRIVATE -O0 -g)
