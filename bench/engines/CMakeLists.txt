add_custom_target(bench-engines DEPENDS python_extension)
