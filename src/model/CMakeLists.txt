tenure_layer(model tenure_base)
