tenure_layer(plan tenure_base)
