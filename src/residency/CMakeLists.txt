tenure_layer(residency tenure_buffer)
