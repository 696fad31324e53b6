tenure_layer(lifetime tenure_record)
