// Built without PIE and taking the address of dlclose, it has a stub that stands for dlclose in every library.
#include <dlfcn.h>
#include <unistd.h>

int main(void) {
  int (*volatile close_library)(void*) = dlclose;
  for (int round = 0; round < 1000; ++round, usleep(50000)) close_library(dlopen("libm.so.6", RTLD_NOW));
}
