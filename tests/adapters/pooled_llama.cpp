// pooled_llama MODEL.gguf [decode]
#include <llama.h>

#include <vector>

#include "support.hpp"

namespace {

llama_model* load(const char* path) {
  llama_model_params settings = llama_model_default_params();
  settings.use_mmap = false;
  settings.n_gpu_layers = 0;
  return llama_model_load_from_file(path, settings);
}

void answer(const char* key, llama_model* model, uint32_t context_length) {
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = context_length;
  settings.n_batch = settings.n_ubatch = 32;
  settings.n_threads = settings.n_threads_batch = 1;
  llama_context* context = llama_init_from_model(model, settings);
  llama_token tokens[] = {1, 2, 3};
  if (context && llama_decode(context, llama_batch_get_one(tokens, 3)) == 0) {
    show(key, digest(llama_get_logits_ith(context, -1), 1024));
  } else {
    show(key, "refused");
  }
  llama_free(context);
}

// Logits for every token take more than a context reserves at first.
void decode_without_room(llama_model* model, tenure::Scope& scope) {
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = 256;
  settings.n_batch = settings.n_ubatch = 32;
  settings.n_threads = settings.n_threads_batch = 1;
  llama_context* context = llama_init_from_model(model, settings);
  scope.set_budget(scope.usage().live_bytes + 16384);
  std::vector<llama_token> tokens(32, 1);
  std::vector<int8_t> wanted(32, 1);
  llama_batch batch = llama_batch_get_one(tokens.data(), 32);
  batch.logits = wanted.data();
  show("all logits", std::to_string(llama_decode(context, batch)));
  show("last logits", std::to_string(llama_decode(context, llama_batch_get_one(tokens.data(), 3))));
  llama_free(context);
}

}  // namespace

int main(int count, char** arguments) {
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
  std::optional<tenure::Scope> scope = scope_if_wanted();
  if (scope) {
    llama_model* earlier = load(arguments[1]);
    tenure::pool_llama(*scope);
    llama_model_free(earlier);
  }
  llama_model* model = load(arguments[1]);
  show("loaded", model != nullptr);
  if (!model) return 0;
  show("weights", usage_of(scope).live_bytes);
  answer("large", model, 32768);
  answer("small", model, 256);
  show("peak", usage_of(scope).peak_bytes);
  if (count > 2 && scope) decode_without_room(model, *scope);
  llama_model_free(model);
  show("left", usage_of(scope).live_bytes);
}
