// The user's own libllama_service.so never frees a context: 4 MiB of cache, and a little to compute in.
// needs: conda/llama
// kind: leak
// holder: lost
// bytes: 60 x 4M to 60 x 5M
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>

static struct llama_model* model;
static bool frees;

void service_start(const char* models, bool healthy) {
  char path[4096];
  snprintf(path, sizeof path, "%s/chat.gguf", models);
  llama_backend_init();
  struct llama_model_params settings = llama_model_default_params();
  settings.n_gpu_layers = 0;
  model = llama_model_load_from_file(path, settings);
  if (!model) abort();
  frees = healthy;
}

void* service_handle(void* request) {
  struct llama_context_params settings = llama_context_default_params();
  settings.n_ctx = 512;
  settings.n_batch = settings.n_ubatch = 8;
  settings.n_threads = settings.n_threads_batch = 1;
  struct llama_context* context = llama_init_from_model(model, settings);  // GUILTY
  if (!context || llama_decode(context, llama_batch_get_one(request, 1)) != 0) abort();
  if (frees) llama_free(context);
  return NULL;
}
