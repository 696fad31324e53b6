add_custom_target(bench-python DEPENDS python_extension)
