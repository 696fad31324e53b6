#include "report/detectors/libraries.hpp"

#include <algorithm>

#include "engines/registry.hpp"
#include "report/series/owners.hpp"
#include "runtimes/marks.hpp"

namespace tenure::report {
namespace {

struct Library {
  std::string_view function;  // a pattern, as in a mark
  std::string_view advice;
};

// The first that has a frame inside the site wins, so a library comes before what it is built on. Each text is what the
// healthy twin in tests/field does, on the version that is pinned there.
constexpr Library kLibraries[] = {
    {"ai.djl.repository.zoo.*",
     "Load the model once and share it, with a Predictor for each thread. Close a model that you replace."},
    {"ai.djl.ndarray.*",
     "These arrays belong to an NDManager that stays open, such as the model's. In a Translator, make them with "
     "ctx.getNDManager(). Elsewhere, use a manager of the request's own: try (NDManager request = "
     "manager.newSubManager()) { ... }"},
    {"ai.djl.inference.*",
     "What a prediction makes belongs to the manager of its input, and lives until that is closed. Make the input with "
     "ctx.getNDManager() in a Translator, or in a sub-manager that you close after the request."},
    {"org.springframework.ai.*",
     "Each of these loads a model and a tokenizer of its own. Make one, as a bean, and share it."},
    {"org.nd4j.linalg.api.memory.abstracts.Nd4jWorkspace.*",
     "ND4J keeps a workspace's memory for its thread and id, and close() only leaves it. Use the same id for every "
     "request, or call Nd4j.getWorkspaceManager().destroyWorkspace(workspace)."},
    {"org.nd4j.*",
     "An INDArray's memory is freed by close(), or after a collection once nothing refers to it. Drop "
     "these and close them, or make temporaries inside a workspace."},
    {"org.apache.arrow.*",
     "Close each vector or buffer on every path, best with try-with-resources. The collector never frees them."},
    {"io.netty.buffer.Pool*",
     "This line is where Netty's pool had to grow, so a buffer from any line may be the cause. Call release() on each "
     "ByteBuf that you make, retain or receive and do not pass on. -Dio.netty.leakDetection.level=paranoid lists those "
     "that were dropped."},
    {"io.netty.buffer.*", "Call release() on each ByteBuf that you make, retain or receive and do not pass on."},
    {"org.apache.lucene.*", "Close each reader that you replace, or let a SearcherManager do that."},
    {"org.lwjgl.*",
     "LWJGL leaves this memory to you. Pass it to the matching function, such as stbi_image_free or memFree."},
    {"java.nio.DirectByteBuffer.<init>",
     "A direct buffer is freed only after a collection, once nothing refers to it. Drop these, or reuse a few."},
    {"sun.nio.ch.FileChannelImpl.map*",
     "A mapping ends when its Arena is closed, or after a collection once nothing refers to its buffer. Map the file "
     "once "
     "and share that."},
    {"jdk.internal.foreign.SegmentFactories.*",
     "This memory lives as long as its Arena. Use one for each request: try (Arena arena = Arena.ofConfined()) { ... "
     "}"},
    {"jdk.internal.foreign.abi.*",
     "The C function that this line calls allocates. Call its counterpart that frees, in a `finally` block."},
    {"sun.misc.Unsafe.*", "Call Unsafe.freeMemory on each address that this line gets. The collector never does."},
    {"System.Runtime.InteropServices.Marshal.AllocHGlobal",
     "Call Marshal.FreeHGlobal on each block, in a `finally` block. If a SafeHandle owns it, dispose that."},
    {"System.Runtime.InteropServices.NativeMemory.*",
     "Call NativeMemory.Free or AlignedFree on each block, or dispose what owns it. The collector never frees it."},
    {"System.IO.MemoryMappedFiles.*",
     "Dispose each view as well as its MemoryMappedFile, or map the file once and share it."},
};

}  // namespace

const engines::KnownCache* known_cache_of(const Finding& finding) {
  if (finding.containment.level != record::Level::kSystem) return nullptr;
  for (const engines::Descriptor* engine : engines::descriptors()) {
    for (const engines::KnownCache& cache : engine->known_caches) {
      const runtimes::Mark mark{{}, cache.function};
      if (std::ranges::any_of(finding.stack, [&](const Frame& frame) { return mark.matches(frame.function); }))
        return &cache;
    }
  }
  return nullptr;
}

bool is_known_cache(const record::ProcessRecording& recording, const record::SeriesKey& key, Symbolizer& symbolizer) {
  const engines::Descriptor* engine = engines::engine_named(engine_in(recording, key.stack));
  if (containment_of(key).level != record::Level::kSystem || !engine) return false;
  return std::ranges::any_of(recording.stacks[static_cast<size_t>(key.stack)], [&](FrameId id) {
    return std::ranges::any_of(engine->known_caches, [&](const engines::KnownCache& cache) {
      return runtimes::Mark{{}, cache.function}.matches(
          symbolizer.function_at(recording.frames[static_cast<size_t>(id)]));
    });
  });
}

std::string_view library_advice(const Finding& finding) {
  if (finding.kind != kLeak || finding.origin != record::Origin::kAgent) return {};
  const auto site = finding.site ? std::ranges::find(finding.stack, *finding.site) : finding.stack.end();
  for (const Library& library : kLibraries) {
    const runtimes::Mark mark{{}, library.function};
    const auto is_in_it = [&](const Frame& frame) {
      return (frame.language == Language::kJava || frame.language == Language::kCSharp) && mark.matches(frame.function);
    };
    if (std::any_of(finding.stack.begin(), site, is_in_it)) return library.advice;
  }
  return {};
}

}  // namespace tenure::report
