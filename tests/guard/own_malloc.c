/* Gives a program a malloc of its own, whose `free` never passes the agent's. */
#include <stddef.h>

void* __libc_malloc(size_t bytes);
void __libc_free(void* block);

void* malloc(size_t bytes) { return __libc_malloc(bytes); }
void free(void* block) { __libc_free(block); }
