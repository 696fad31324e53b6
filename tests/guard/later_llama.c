/* Functions that the pinned llama.cpp lacks: llama_process as later builds declare it, and names that no build has. */
#include <stdint.h>
#include <stdlib.h>

struct summary {
  intptr_t words[4];
};

int llama_later_entered;

int32_t llama_process(void* context, int kind, void* batch) { return ++llama_later_entered, kind + !context + !batch; }
void* llama_batch_ext_init(void* context) { return calloc(context ? 2 : 1, 32); }
void llama_batch_ext_free(void* batch) { free(batch); }

intptr_t first_word(const intptr_t* context) { return ++llama_later_entered, *context; }
int llama_later_getter(const intptr_t* context) { return ++llama_later_entered, *context != 0; }
intptr_t llama_later_forwarder(const intptr_t* context) { return first_word(context); }
struct summary llama_later_summary(const intptr_t* context) { return (struct summary){{first_word(context), 1, 2, 3}}; }

long llama_later_many(const intptr_t* context, long b, long c, long d, long e, long f, long on_stack, long last) {
  return *context ? b + c + d + e + f + 100 * on_stack + 1000 * last : 0;
}

int llama_later_version(void) { return 7; }
double llama_later_scale(double value) { return 2 * value; }
/* It goes through a slot that is not bound yet, and the loader's code behind that reads every register. */
int llama_later_old_version(void) { return llama_later_version(); }

void llama_later_destroy(void* context, void (*release)(void*)) {
  if (context) release(context);
}
