tenure_layer(backend tenure_base)
