tenure_test(record ASAN LINK tenure_record)
