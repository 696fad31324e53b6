tenure_test(backend ASAN LINK tenure_backend cuda_test_driver cuda_headers)
