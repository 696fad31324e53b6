add_custom_target(bench-model)
add_dependencies(bench-model llama_oracle)
