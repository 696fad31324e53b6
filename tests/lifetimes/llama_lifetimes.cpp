// llama_lifetimes MODEL.gguf held|cycles: llama.cpp's objects under tenure. Prints "key: value" lines.
#include <llama.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <tenure/tenure.hpp>

namespace {

using tenure::Object;
using tenure::Scope;

constexpr int kCycles = 200;

long resident_bytes() {
  long size = 0;
  long pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

Object load(const Scope& scope, const char* path) {
  const Object claim = scope.reserve(std::filesystem::file_size(path));
  llama_model_params settings = llama_model_default_params();
  settings.use_mmap = false;
  settings.n_gpu_layers = 0;
  llama_model* model = llama_model_load_from_file(path, settings);
  if (!model) throw std::runtime_error("the model did not load");
  const tenure::AdoptOptions options{"weights", llama_model_size(model), TENURE_HOST, claim.handle()};
  return scope.adopt(model, "llama_model", llama_model_free, options);  // the weights
}

Object open_context(const Scope& scope, const Object& weights, bool embeds, tenure::Site site = tenure::Site::here()) {
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = settings.n_batch = settings.n_ubatch = 32;
  settings.n_threads = settings.n_threads_batch = 1;
  settings.embeddings = embeds;
  llama_context* raw = llama_init_from_model(weights.lease().get<llama_model>(), settings);
  Object context = scope.adopt(raw, "llama_context", llama_free, {embeds ? "embedder" : "chat"}, site);
  context.retain(weights);
  return context;
}

float infer(const Object& context, bool embeds) {
  const tenure::Lease lease = context.lease();
  auto* raw = lease.get<llama_context>();
  llama_token tokens[] = {1, 2, 3};
  if (llama_decode(raw, llama_batch_get_one(tokens, 3)) != 0) throw std::runtime_error("decoding failed");
  const float value = (embeds ? llama_get_embeddings_ith(raw, -1) : llama_get_logits_ith(raw, -1))[0];
  if (!std::isnormal(value)) throw std::runtime_error("the output is not a number");
  return value;
}

void close_while_held(const char* path) {
  const Scope model("model");
  const Scope app("app");
  Object weights = load(model, path);
  Object chat = open_context(app, weights, false);     // the context
  Object embedder = open_context(app, weights, true);  // the embedder
  std::printf("held: %d\n", weights.close() == tenure::CloseResult::kHeld);
  std::fprintf(stderr, "%s\n", weights.why().text().c_str());
  infer(chat, false);
  chat.close();
  infer(embedder, true);
  std::printf("live before: %lu\nresident before: %ld\n", model.usage().live_bytes, resident_bytes());
  embedder.close();
  std::printf("live after: %lu\nresident after: %ld\n", model.usage().live_bytes, resident_bytes());
}

void cycle(const char* path) {
  const Scope models("models");
  models.set_budget(std::filesystem::file_size(path) * 3 / 2);
  int refusals = 0;
  for (int round = 1; round <= kCycles; ++round) {
    Scope model(models, "model");
    const Object weights = load(model, path);
    const Object chat = open_context(model, weights, false);
    infer(chat, false);
    try {
      load(models, path);
    } catch (const tenure::OutOfMemory&) {
      ++refusals;
    }
    model.unload();
    if (round == 1 || round == kCycles) std::printf("resident %d: %ld\n", round, resident_bytes());
  }
  std::printf("second models refused: %d\nlive after: %lu\n", refusals, models.usage().live_bytes);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
  (std::string_view(arguments[2]) == "held" ? close_while_held : cycle)(arguments[1]);
}
