tenure_layer(holders tenure_hook)
