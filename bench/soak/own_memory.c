/* Preloaded in front of the agent. Keeps the heap bytes that tenure's own code holds in the file $OWN_MEMORY. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void* __libc_malloc(size_t bytes);
void __libc_free(void* block);

/* It comes before each of tenure's blocks, where any other block has glibc's own header. */
struct Header {
  uintptr_t mark;
  int64_t bytes;
};

static const uintptr_t kMark = 0x7e9a3c51d2b46f08;
static int64_t* total;
static void* (*next_malloc)(size_t) = __libc_malloc;
static void (*next_free)(void*) = __libc_free;

__attribute__((constructor)) static void start(void) {
  const int file = open(getenv("OWN_MEMORY"), O_RDWR | O_CLOEXEC);
  total = mmap(NULL, sizeof *total, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  next_free = (void (*)(void*))dlsym(RTLD_NEXT, "free");
  next_malloc = (void* (*)(size_t))dlsym(RTLD_NEXT, "malloc");
}

__attribute__((noinline)) static int is_tenure(void* code) {
  struct dl_find_object object;
  return _dl_find_object(code, &object) == 0 && strstr(object.dlfo_link_map->l_name, "/libtenure");
}

void* malloc(size_t bytes) {
  if (!total || !is_tenure(__builtin_return_address(0))) return next_malloc(bytes);
  struct Header* header = __libc_malloc(sizeof *header + bytes);
  if (!header) return NULL;
  *header = (struct Header){kMark ^ (uintptr_t)header, (int64_t)bytes};
  __atomic_fetch_add(total, header->bytes, __ATOMIC_RELAXED);
  return header + 1;
}

void free(void* block) {
  struct Header* header = block ? (struct Header*)block - 1 : NULL;
  if (!header || header->mark != (kMark ^ (uintptr_t)header)) {
    next_free(block);
    return;
  }
  __atomic_fetch_sub(total, header->bytes, __ATOMIC_RELAXED);
  header->mark = 0;
  __libc_free(header);
}
