/* Usage: runtime_table LIBCUDART SYMBOL... Starts the CUDA runtime, which fills its table of the driver's functions
 * even without a device. For each of the driver's symbols, it prints what the runtime's data has: the driver's own
 * function
 * ("bare"), one that stands in for it ("hooked"), or neither ("absent"). */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

struct Search {
  const char* library;
  const void* function;
};

static int has_pointer(struct dl_phdr_info* module, size_t size, void* data) {
  const struct Search* search = data;
  (void)size;
  for (int at = 0; at < module->dlpi_phnum && !strcmp(module->dlpi_name, search->library); ++at) {
    const ElfW(Phdr)* segment = &module->dlpi_phdr[at];
    const void* start = (const void*)(module->dlpi_addr + segment->p_vaddr);
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
        memmem(start, segment->p_memsz, (const void*)&search->function, sizeof search->function))
      return 1;
  }
  return 0;
}

int main(int count, char** arguments) {
  void* runtime = count > 1 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  int (*count_devices)(int*) = runtime ? (int (*)(int*))dlsym(runtime, "cudaGetDeviceCount") : NULL;
  int devices = 0;
  if (!count_devices) return 2;
  printf("status %d\n", count_devices(&devices));
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* (*plain_dlsym)(void*, const char*) = (void* (*)(void*, const char*))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  if (!driver || !plain_dlsym) return 1;
  for (int at = 2; at < count; ++at) {
    struct Search bare = {arguments[1], plain_dlsym(driver, arguments[at])};
    struct Search hooked = {arguments[1], dlsym(driver, arguments[at])};
    const char* state = !bare.function                          ? "unknown"
                        : dl_iterate_phdr(has_pointer, &bare)   ? "bare"
                        : dl_iterate_phdr(has_pointer, &hooked) ? "hooked"
                                                                : "absent";
    printf("%s %s\n", arguments[at], state);
  }
  return 0;
}
