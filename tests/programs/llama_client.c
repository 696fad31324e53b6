/* Usage: llama_client MODEL SCENARIO. Prints how many rounds it ran. */
#include <ggml-backend.h>
#include <llama.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The old names are tested on purpose. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum { kRounds = 30 };

static void discard(enum ggml_log_level level, const char* text, void* state) { (void)level, (void)text, (void)state; }

int main(int count, char** arguments) {
  if (count < 3) return 2;
  const int leaks = !strcmp(arguments[2], "leak");
  llama_log_set(discard, NULL);
  llama_backend_init();
  struct llama_model* model = llama_model_load_from_file(arguments[1], llama_model_default_params()); /* model */
  struct llama_context_params settings = llama_context_default_params();
  settings.n_ctx = 256;
  settings.n_batch = settings.n_ubatch = 32;
  settings.n_threads = settings.n_threads_batch = 1;
  llama_token token = 1;
  if (!strcmp(arguments[2], "misuse")) {
    struct llama_context* context = llama_new_context_with_model(model, settings);
    llama_free_model(model); /* early */
    printf("%d ", llama_decode(context, llama_batch_get_one(&token, 1)));
    llama_free(context);
    llama_free(context); /* again */
    printf("%d\n", llama_decode(context, llama_batch_get_one(&token, 1)));
    return 0;
  }
  for (int round = 0; round < kRounds; ++round) {
    struct llama_context* context = llama_init_from_model(model, settings);                       /* context */
    struct llama_batch batch = llama_batch_init(100, 0, 2);                                       /* batch */
    struct llama_sampler* chain = llama_sampler_chain_init(llama_sampler_chain_default_params()); /* sampler */
    llama_sampler_chain_add(chain, llama_sampler_init_greedy());
    llama_sampler_free(llama_sampler_chain_remove(chain, 0));
    if (llama_n_ctx(context) != 256 || llama_decode(context, llama_batch_get_one(&token, 1))) return 1;
    if (!leaks) llama_free(context), llama_batch_free(batch), llama_sampler_free(chain);
    usleep(100000);
  }
  if (!leaks) llama_free_model(model);
  printf("%d\n", kRounds);
  return 0;
}
