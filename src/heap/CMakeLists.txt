tenure_layer(heap tenure_buffer)
