tenure_test(model ASAN LINK tenure_model)
