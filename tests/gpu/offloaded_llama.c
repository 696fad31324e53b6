/* Usage: offloaded_llama MODEL LAYERS TOKENS MICRO_BATCH hold|map|unload|twice|alone. The log goes to standard error.
 * Exits with 3 if a model does not load, and with 4 if its context does not. */
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <llama.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int number(const char* text) { return (int)strtol(text, NULL, 10); }

/* As another engine on ggml would. */
static int hold_buffers_alone(void) {
  ggml_backend_buffer_type_t type = ggml_backend_dev_buffer_type(ggml_backend_dev_by_name("Vulkan0"));
  ggml_backend_buffer_free(ggml_backend_buft_alloc_buffer(type, 5 << 20));
  if (!ggml_backend_buft_alloc_buffer(type, 3 << 20) || ggml_backend_buft_alloc_buffer(type, (size_t)1 << 40)) return 1;
  return usleep(500000);
}

int main(int count, char** arguments) {
  if (count != 6) return 2;
  const char* scenario = arguments[5];
  llama_backend_init();
  if (!strcmp(scenario, "alone")) return hold_buffers_alone();
  struct llama_model_params layout = llama_model_default_params();
  layout.n_gpu_layers = number(arguments[2]);
  layout.use_mmap = !strcmp(scenario, "map");
  layout.use_extra_bufts = false;
  struct llama_model* model = llama_model_load_from_file(arguments[1], layout); /* model */
  if (!model || (!strcmp(scenario, "twice") && !llama_model_load_from_file(arguments[1], layout))) return 3;
  struct llama_context_params settings = llama_context_default_params();
  settings.n_ctx = (uint32_t)number(arguments[3]);
  settings.n_batch = settings.n_ubatch = (uint32_t)number(arguments[4]);
  settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  struct llama_context* context = llama_init_from_model(model, settings); /* context */
  if (!context) return 4;
  if (!strcmp(scenario, "unload")) llama_free(context), llama_model_free(model);
  return usleep(500000);
}
