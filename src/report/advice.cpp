#include <algorithm>

#include "report/detectors.hpp"

namespace tenure::report {
namespace {

// An empty type or language matches any. The first match wins.
struct Advice {
  std::string_view kind;
  std::string_view type;
  std::optional<Language> language;
  std::string_view text;
};

using enum Language;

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
    {kLeak, "OrtSession", kJava,
     "Create the OrtSession once and share it: run() is thread-safe. Call close() on a session that you replace."},
    {kLeak, "OrtSession", kNative,
     "Create the session once and share it: Run is thread-safe. Call ReleaseSession on one that you replace."},
    {kLeak, "OrtSessionOptions", kNative, "Call ReleaseSessionOptions on these, or hold them in Ort::SessionOptions."},
    {kLeak, "OrtRunOptions", kNative, "Call ReleaseRunOptions on these, or hold them in Ort::RunOptions."},
    {kLeak, "OrtIoBinding", kNative,
     "Call ReleaseIoBinding on these, or hold them in Ort::IoBinding. A binding keeps its inputs and outputs alive."},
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

    {kHeldAfterClose, {}, {}, "Close the holders listed here. The memory is freed as soon as the last one lets go."},
    {kOutOfMemory, {}, {}, "Close the largest holders first, ask for less at a time, or raise the limit."},
};

constexpr std::string_view kScopeAdvice =
    " Or make it in a scope that ends with the request, and seal the long-lived scope so that a slip fails at once.";

Language language_of(const Finding& finding) {
  if (finding.site) return finding.site->language;
  const auto managed =
      std::ranges::find_if(finding.stack, [](const Frame& frame) { return frame.language != kNative; });
  return managed == finding.stack.end() ? kNative : managed->language;
}

}  // namespace

std::string advice_for(const Finding& finding) {
  const Language language = language_of(finding);
  for (const Advice& advice : kAdvice) {
    if (advice.kind != finding.kind || (!advice.type.empty() && advice.type != finding.type)) continue;
    if (advice.language.value_or(language) != language) continue;
    const bool scoped = finding.kind == kLeak && finding.origin == record::Origin::kLibrary;
    return std::string(advice.text).append(scoped ? kScopeAdvice : "");
  }
  return {};
}

}  // namespace tenure::report
