# It times the command itself.
add_custom_target(bench-report DEPENDS tenure_cli)
