tenure_engine(whisper whisper include whisper ggml-base)
tenure_program(whisper_client SOURCES whisper_client.cpp LINK engine::whisper Threads::Threads)
target_include_directories(whisper_client PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_compile_options(whisper_client PRIVATE -O0 -g)
