tenure_program(llama_lifetimes SOURCES llama_lifetimes.cpp LINK tenure engine::llama)
tenure_program(scoped_service SOURCES scoped_service.cpp LINK tenure)
