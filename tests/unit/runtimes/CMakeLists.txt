tenure_test(runtimes LINK tenure_runtimes)
