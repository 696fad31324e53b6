// guarded_llama MODEL SCENARIO [PLUGIN]
#include <dlfcn.h>
#include <llama.h>
#include <malloc.h>

#include <cstdio>
#include <stdexcept>
#include <string_view>
#include <thread>

namespace {

llama_model* model = nullptr;

llama_context* open_context() {
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = 256;
  settings.n_batch = settings.n_ubatch = 32;
  settings.n_threads = settings.n_threads_batch = 1;
  settings.embeddings = true;
  settings.no_perf = false;
  llama_context* context = llama_init_from_model(model, settings);
  llama_token tokens[] = {1, 40, 41};
  llama_decode(context, llama_batch_get_one(tokens, 3));
  return context;
}

void use_after_free() {
  llama_context* context = open_context();
  llama_memory_t memory = llama_get_memory(context);
  const llama_vocab* vocabulary = llama_model_get_vocab(model);
  llama_sampler* sampler = llama_sampler_init_greedy();
  llama_free(context);                                                   // freed
  std::printf("%d ", llama_get_embeddings_ith(context, -1) == nullptr);  // embeddings
  std::printf("%d ", llama_sampler_sample(sampler, context, -1));        // second argument
  std::printf("%d ", llama_perf_context(context).n_p_eval);              // struct
  std::printf("%d ", llama_memory_seq_pos_max(memory, 0));               // memory
  llama_model_free(model);
  std::printf("%d ", llama_vocab_n_tokens(vocabulary));           // vocabulary
  std::printf("%g\n", llama_model_rope_freq_scale_train(model));  // float
}

void use_model_through_its_context() {
  llama_context* context = open_context();
  const int width = llama_model_n_embd(model);
  llama_model_free(model);  // before its context
  std::printf("%d\n", llama_model_n_embd(llama_get_model(context)) == width);
  llama_free(context);
}

void free_during_a_call() {
  llama_sampler_i interface{};
  interface.reset = [](llama_sampler* sampler) {
    std::thread([=] {
      llama_sampler_free(sampler);  // during
    }).join();
    std::printf("returning ");
  };
  interface.free = [](llama_sampler*) { std::printf("freed "); };
  llama_sampler_reset(llama_sampler_init(&interface, nullptr));
  std::puts("returned");
}

void use_in_plugin(const char* path) {
  llama_context* context = open_context();
  llama_free(context);
  void* plugin = dlopen(path, RTLD_NOW);
  const auto context_length = reinterpret_cast<int (*)(llama_context*)>(dlsym(plugin, "context_length"));
  std::printf("%d ", context_length(context));
  dlclose(plugin);
  std::printf("%d\n", dlopen(path, RTLD_NOW | RTLD_NOLOAD) == nullptr);
}

// Every way in which arguments and results travel.
void behave() {
  llama_context* context = open_context();
  std::printf("%a %a\n", llama_get_embeddings_ith(context, -1)[0], llama_model_rope_freq_scale_train(model));
  llama_sampler* chain = llama_sampler_chain_init(llama_sampler_chain_params{false});
  llama_sampler_chain_add(chain, llama_sampler_init_top_p(0.5F, 1));
  llama_sampler_chain_add(chain, llama_sampler_init_mirostat_v2(7, 5, 0.1F));
  for (int draw = 0; draw < 8; ++draw) std::printf("%d ", llama_sampler_sample(chain, context, -1));
  std::printf("%d %d\n", llama_perf_context(context).n_p_eval, llama_perf_sampler(chain).n_sample);

  llama_sampler_i interface{};
  interface.name = [](const llama_sampler*) { return "own"; };
  interface.reset = [](llama_sampler*) { throw std::runtime_error("thrown"); };
  interface.free = [](llama_sampler* sampler) { std::puts(llama_sampler_name(sampler)); };
  llama_sampler_chain_add(chain, llama_sampler_init(&interface, nullptr));
  try {
    llama_sampler_reset(chain);
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
  llama_sampler_free(chain);
  llama_free(context);
  llama_model_free(model);
  llama_backend_free();
}

// Before llama_sampler_init existed, this was the way to make one.
void reuse_addresses() {
  int freed = 0;
  int reused = 0;
  llama_sampler_i interface{};
  interface.name = [](const llama_sampler*) { return "own"; };
  interface.free = [](llama_sampler* sampler) { ++*static_cast<int*>(sampler->ctx); };
  for (int round = 0; round < 100; ++round) {
    llama_sampler* hooked = llama_sampler_init(&interface, &freed);
    const auto address = reinterpret_cast<uintptr_t>(hooked);
    llama_sampler_free(hooked);
    auto* own = new llama_sampler{&interface, &freed};
    reused += reinterpret_cast<uintptr_t>(own) == address;
    if (llama_sampler_name(own)) llama_sampler_free(own);
  }
  std::printf("%d %d\n", freed, reused);
}

size_t malloc_bytes() {
  const struct mallinfo2 figures = mallinfo2();
  return figures.uordblks + figures.hblkhd;
}

template <class Round>
void print_growth(Round round) {
  round();
  const size_t before = malloc_bytes();
  for (int count = 0; count < 70'000; ++count) round();
  std::printf("%zd\n", static_cast<ssize_t>(malloc_bytes() - before));
}

}  // namespace

int main(int, char** arguments) {
  const std::string_view scenario = arguments[2];
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
  model = llama_model_load_from_file(arguments[1], llama_model_default_params());
  if (scenario == "late") use_after_free();
  if (scenario == "early") use_model_through_its_context();
  if (scenario == "during") free_during_a_call();
  if (scenario == "plugin") use_in_plugin(arguments[3]);
  if (scenario == "correct") behave();
  if (scenario == "reuse") reuse_addresses();
  if (scenario == "batches") print_growth([] { llama_batch_free(llama_batch_init(512, 0, 0)); });
  if (scenario == "samplers") print_growth([] { llama_sampler_free(llama_sampler_init_greedy()); });
}
