tenure_program(plain_blocks SOURCES plain_blocks.c LINK tenure)
