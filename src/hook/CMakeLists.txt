tenure_layer(hook tenure_record)
