tenure_program(llama_oracle SOURCES llama_oracle.cpp LINK engine::llama "${TENURE_CACHE}/conda/llama/lib/libmtmd.so")
target_compile_options(llama_oracle PRIVATE -O0)
