# It times the command itself.
add_custom_target(bench-plan DEPENDS tenure_cli)
