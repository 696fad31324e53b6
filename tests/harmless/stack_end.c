/* Passes a struct by value from the outermost frame of a coroutine, above whose stack nothing can be read. */
#define _GNU_SOURCE
#include <llama.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { kStackBytes = 1 << 20, kPage = 4096 };

static struct llama_batch batch;

static void release(void) {
  llama_batch_free(batch);
  puts("done");
}

int main(void) {
  char* stack = mmap(NULL, kStackBytes + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack + kStackBytes, kPage, PROT_NONE);
  batch = llama_batch_init(8, 0, 1);
  ucontext_t outer, inner;
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = kStackBytes};
  inner.uc_link = &outer;
  makecontext(&inner, release, 0);
  return swapcontext(&outer, &inner);
}
