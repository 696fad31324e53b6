tenure_test(base LINK tenure_base)
