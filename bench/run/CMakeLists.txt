add_custom_target(bench-run DEPENDS ort_client)
