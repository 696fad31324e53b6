#include <algorithm>

#include "report/detectors.hpp"
#include "report/owners.hpp"

namespace tenure::report {
namespace {

// `type` is a prefix, and no language means any. The first match wins.
struct Advice {
  std::string_view kind;
  std::string_view type;
  std::optional<Language> language;
  std::string_view text;
};

using enum Language;

constexpr std::string_view kPinnedAdvice = "Free what this line pins, with cuMemFreeHost or cudaFreeHost.";

constexpr Advice kAdvice[] = {
    {kLeak, "OrtValue", kJava,
     "Close what this line returns, best with try-with-resources. Every OnnxTensor and OrtSession.Result needs "
     "close(), and so does each element taken from an OnnxSequence. The garbage collector never frees them."},
    {kLeak, "OrtValue", kCSharp,
     "Dispose what this line returns, best with `using`. Every OrtValue needs it, and so does the collection that "
     "Run returns."},
    {kLeak, "OrtValue", kPython,
     "Something keeps these outputs, or views of them: a slice keeps its whole array alive. Keep a copy of the "
     "part that you need, as in output[0].copy(), or drop the reference."},
    {kLeak,
     "OrtValue",
     {},
     "Call ReleaseValue on each value that this line makes, or hold it in an Ort::Value. That includes every "
     "output of Run and GetBoundOutputValues, and each element from GetValue."},
    {kLeak, "OrtSessionOptions", kNative, "Call ReleaseSessionOptions on these, or hold them in Ort::SessionOptions."},
    {kLeak, "OrtSessionOptions", kJava, "Close these once the session that they made is closed."},
    {kLeak, "OrtSession", kJava,
     "Create the OrtSession once and share it: run() is thread-safe. Call close() on a session that you replace."},
    {kLeak, "OrtSession", kNative,
     "Create the session once and share it: Run is thread-safe. Call ReleaseSession on one that you replace."},
    {kLeak, "OrtRunOptions", kNative, "Call ReleaseRunOptions on these, or hold them in Ort::RunOptions."},
    {kLeak, "OrtIoBinding", kNative,
     "Call ReleaseIoBinding on these, or hold them in Ort::IoBinding. A binding keeps its inputs and outputs alive."},
    {kLeak, "llama_context", kCSharp,
     "Dispose each context, best with `using`, or call llama_free. Each has its own KV cache, and LLamaSharp keeps the "
     "model loaded until its last context is disposed."},
    {kLeak,
     "llama_context",
     {},
     "Call llama_free on each context, or keep one and empty it with llama_memory_clear. Each has its own KV cache."},
    {kLeak,
     "llama_model",
     {},
     "Load the model once and share it. To unload it, free its contexts and then call llama_model_free; in LLamaSharp, "
     "dispose them and then the weights."},
    {kLeak, "llama_sampler", {}, "Call llama_sampler_free on each chain, and on each sampler that is in no chain."},
    {kLeak, "llama_batch", {}, "Call llama_batch_free for each llama_batch_init, or keep one batch and fill it again."},
    {kLeak, "torch.Storage", kJava,
     "These arrays belong to an NDManager that stays open. Make them in a manager of the request's own: try (NDManager "
     "request = manager.newSubManager()) { ... }"},
    {kLeak, "torch.Storage", kPython,
     "Something keeps these tensors, or a view or autograd graph that needs them. Drop the reference, keep "
     "tensor.item() or a small .clone() instead, and infer under torch.inference_mode()."},
    {kLeak, "malloc", kPython,
     "Something keeps what this line makes: look for a list, dict or cache that is never emptied."},
    {kLeak, "malloc", {}, "Free or delete what this line allocates. If it fills a cache, give the cache a limit."},
    {kLeak, "mmap", {}, "Call munmap on what this line maps, with its whole length."},
    {kLeak,
     "cuMemCreate",
     {},
     "Memory returns only when its handle is released and every mapping is gone: call both cuMemRelease and "
     "cuMemUnmap."},
    {kLeak, "cuMemAllocHost", {}, kPinnedAdvice},
    {kLeak, "cuMemHostAlloc", {}, kPinnedAdvice},
    {kLeak, "cuMem", kPython,
     "Something keeps GPU tensors alive. This line is where the engine's cache last had to grow, which may not be "
     "where they were made: with PyTorch, torch.cuda.memory._record_memory_history() shows that."},
    {kLeak,
     "cuMem",
     {},
     "Free what this line allocates, with cuMemFree or cudaFree, or their Async forms. If an engine's cache made the "
     "call, look for objects of that engine that stay open."},
    {kLeak, {}, kJava, "Close what this line makes once it is no longer needed, best with try-with-resources."},
    {kLeak, {}, kCSharp, "Dispose what this line makes once it is no longer needed, best with `using`."},
    {kLeak, {}, kPython, "Close what this line makes, best in a `with` block, or drop the references that keep it."},
    {kLeak, {}, {}, "Release what this line makes once it is no longer needed."},

    {kEngineCache, "OrtSession", kJava,
     "This is no leak: the arena keeps what its largest request needed. To give that back, run with RunOptions on "
     "which you called addRunConfigEntry(\"memory.enable_memory_arena_shrinkage\", \"cpu:0\"), or turn the arena "
     "off with SessionOptions.setCPUArenaAllocator(false)."},
    {kEngineCache, "OrtSession", kCSharp,
     "This is no leak: the arena keeps what its largest request needed. To give that back, run with RunOptions on "
     "which you called AddRunConfigEntry(\"memory.enable_memory_arena_shrinkage\", \"cpu:0\"), or turn the arena "
     "off with SessionOptions.EnableCpuMemArena = false."},
    {kEngineCache,
     "OrtSession",
     {},
     "This is no leak: the arena keeps what its largest request needed. To give that back, run with run options on "
     "which you called AddRunConfigEntry(options, \"memory.enable_memory_arena_shrinkage\", \"cpu:0\"), or turn the "
     "arena off with DisableCpuMemArena."},

    {kMallocRetention,
     {},
     {},
     "This is no leak, and malloc will use it again. To give it back, call malloc_trim(0) after a burst or an unload; "
     "in Java, run `jcmd PID System.trim_native_heap`. Starting with MALLOC_ARENA_MAX=2 and "
     "MALLOC_MMAP_THRESHOLD_=131072 makes glibc keep less."},
    {kDoubleRelease,
     {},
     {},
     "Give the object one owner, and release it there alone. Until then, `tenure run --guard` keeps the process alive "
     "and shows both releases."},
    {kReleaseInUse,
     {},
     {},
     "Release the object only when every call that uses it has returned: wait for those calls, or count its users. "
     "Free a llama.cpp model after its contexts."},
    {kHeldAfterClose, {}, {}, "Close the holders listed here. The memory is freed as soon as the last one lets go."},
    {kOutOfMemory, {}, {}, "Close the largest holders first, ask for less at a time, or raise the limit."},
};

constexpr std::string_view kScopeAdvice =
    " Or make it in a scope that ends with the request, and seal the long-lived scope so that a slip fails at once.";

constexpr std::string_view kNoSiteAdvice =
    "Make these in a scope that ends with the request, or close each when it is no longer needed.";

constexpr std::string_view kPoolAdvice = " With no change to the program, `tenure run --pool` gives it back too.";

constexpr std::string_view kInsideEngineAdvice =
    "The engine allocates this during the call. Release everything that the call returns. If you do, it may be a cache "
    "that the engine keeps for each input shape: pad inputs to a few shapes and see whether the growth ends. With "
    "PyTorch, ONEDNN_PRIMITIVE_CACHE_CAPACITY and LRU_CACHE_CAPACITY limit such caches.";

bool is_engines_own_leak(const Finding& finding) {
  return finding.kind == kLeak && (finding.type == "malloc" || finding.type == "mmap") &&
         std::ranges::any_of(finding.stack, [](const Frame& frame) { return !engine_of_module(frame.module).empty(); });
}

Language language_of(const Finding& finding) {
  if (finding.site) return finding.site->language;
  const auto managed =
      std::ranges::find_if(finding.stack, [](const Frame& frame) { return frame.language != kNative; });
  return managed == finding.stack.end() ? kNative : managed->language;
}

}  // namespace

std::string advice_for(const Finding& finding) {
  if (is_engines_own_leak(finding)) return std::string(kInsideEngineAdvice);
  const Language language = language_of(finding);
  for (const Advice& advice : kAdvice) {
    if (advice.kind != finding.kind || !finding.type.starts_with(advice.type)) continue;
    if (advice.language.value_or(language) != language) continue;
    if (finding.kind == kLeak && finding.stack.empty() && advice.type.empty()) return std::string(kNoSiteAdvice);
    const bool scoped = finding.kind == kLeak && finding.origin == record::Origin::kLibrary;
    return std::string(advice.text).append(scoped ? kScopeAdvice : finding.kind == kEngineCache ? kPoolAdvice : "");
  }
  return {};
}

}  // namespace tenure::report
