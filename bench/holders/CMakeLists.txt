add_custom_target(bench-holders)
