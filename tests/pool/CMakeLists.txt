tenure_program(pool_misuse SOURCES misuse.c LINK tenure)
# An instrumented program over an ordinary build of the library.
if(NOT TENURE_SANITIZE)
  tenure_program(pool_misuse_asan SOURCES misuse.c LINK tenure)
  target_compile_options(pool_misuse_asan PRIVATE -fsanitize=address)
  target_link_options(pool_misuse_asan PRIVATE -fsanitize=address)
endif()
