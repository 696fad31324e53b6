add_custom_target(bench-attach)
add_dependencies(bench-attach service)
