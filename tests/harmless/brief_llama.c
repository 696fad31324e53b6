/* Usage: brief_llama MODEL. One correct request, as quickly as can be. */
#include <llama.h>
#include <stdio.h>

void main_begins(void) __attribute__((weak));

static void discard(enum ggml_log_level level, const char* text, void* state) { (void)level, (void)text, (void)state; }

int main(int count, char** arguments) {
  if (count < 2) return 2;
  if (main_begins) main_begins();
  llama_log_set(discard, NULL);
  llama_backend_init();
  struct llama_model* model = llama_model_load_from_file(arguments[1], llama_model_default_params());
  struct llama_context_params settings = llama_context_default_params();
  settings.n_ctx = 256;
  settings.n_batch = settings.n_ubatch = 32;
  settings.n_threads = settings.n_threads_batch = 1;
  struct llama_context* context = model ? llama_init_from_model(model, settings) : NULL;
  struct llama_sampler* chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
  llama_sampler_chain_add(chain, llama_sampler_init_greedy());
  llama_token token = 1;
  if (!context || llama_decode(context, llama_batch_get_one(&token, 1))) return 1;
  printf("%d\ndone\n", llama_sampler_sample(chain, context, -1));
  llama_batch_free(llama_batch_init(8, 0, 1));
  llama_sampler_free(chain);
  llama_free(context);
  llama_model_free(model);
  return 0;
}
