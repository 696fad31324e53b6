tenure_layer(pool tenure_backend)
