/* Another preloaded wrapper, such as one that enforces a GPU quota. It says what it sees. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

static void* real_dlsym(void* handle, const char* name) {
  return ((void* (*)(void*, const char*))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"))(handle, name);
}

static int (*driver_allocate)(unsigned long long*, size_t);

static int allocate_within_quota(unsigned long long* block, size_t bytes) {
  return bytes > (1 << 20) ? 2 : driver_allocate(block, bytes);
}

void* dlsym(void* handle, const char* name) {
  void* found = real_dlsym(handle, name);
  if (!strcmp(name, "cuInit")) puts("saw dlsym");
  if (!found || strcmp(name, "cuMemAlloc_v2") != 0) return found;
  driver_allocate = (__typeof__(driver_allocate))found;
  return (void*)allocate_within_quota;
}

/* Only the program uses this size. */
enum { kTelling = 7 * 4096 };

#define NEXT(name) ((__typeof__(name)*)real_dlsym(RTLD_NEXT, #name))

void* mmap(void* hint, size_t bytes, int protection, int flags, int file, off_t offset) {
  if (bytes == kTelling) puts("saw mmap");
  return NEXT(mmap)(hint, bytes, protection, flags, file, offset);
}

void* mremap(void* address, size_t old_bytes, size_t bytes, int flags, void* target) {
  if (old_bytes == kTelling) puts("saw mremap");
  return NEXT(mremap)(address, old_bytes, bytes, flags, target);
}

int unshare(int flags) {
  puts("saw unshare");
  return NEXT(unshare)(flags);
}

int setns(int descriptor, int kind) {
  puts("saw setns");
  return NEXT(setns)(descriptor, kind);
}
