#include "pool/engines.hpp"

#include <link.h>
#include <onnxruntime_c_api.h>

#include <map>
#include <span>

#include "base/units.hpp"
#include "tenure/tenure.h"

// Linking with these libraries would load them for the peers too.
#define PRELOADED(function) preloaded<decltype(function)>(#function)

namespace tenure::bench {
namespace {

void check(tenure_status status) {
  if (status != TENURE_OK) throw InputError(PRELOADED(tenure_last_error)());
}

tenure_handle scope_with_budget() {
  tenure_handle scope = 0;
  check(PRELOADED(tenure_scope_create)(PRELOADED(tenure_process_scope)(), "model", 0, &scope));
  check(PRELOADED(tenure_set_budget)(scope, TENURE_HOST, 4 * kGiB));
  return scope;
}

template <class Allocate, class Free>
void check_charged(tenure_handle scope, Allocate allocate, Free free) {
  void* block = allocate(64);
  tenure_usage usage{sizeof usage};
  check(PRELOADED(tenure_scope_usage)(scope, TENURE_HOST, &usage));
  free(block);
  if (usage.live_bytes != 64) throw InputError("the engine's block was not charged to its scope");
}

// The address that a module reads from its own tables when it calls `symbol`.
template <class Function>
Function* imported(const char* module, std::string_view symbol) {
  const link_map* map = nullptr;
  void* library = dlopen(module, RTLD_NOW | RTLD_NOLOAD);
  if (!library || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) throw InputError(dlerror());
  std::map<int64_t, uintptr_t> tags;
  for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) tags[entry->d_tag] = entry->d_un.d_ptr;
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(tags[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(tags[DT_STRTAB]);
  for (const auto& [table, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const auto& slot : std::span(reinterpret_cast<ElfW(Rela)*>(tags[table]), tags[bytes] / sizeof(ElfW(Rela)))) {
      if (symbol == names + symbols[ELF64_R_SYM(slot.r_info)].st_name)
        return *reinterpret_cast<Function**>(map->l_addr + slot.r_offset);
    }
  }
  throw InputError(std::string(module) + " does not import " + std::string(symbol));
}

}  // namespace

TorchCalls pool_torch() {
  const tenure_handle scope = scope_with_budget();
  check(PRELOADED(tenure_pool_torch)(scope));
  const TorchCalls calls{imported<void*(size_t)>("libc10.so", "_ZN3c109alloc_cpuEm"),
                         imported<void(void*)>("libc10.so", "_ZN3c108free_cpuEPv")};
  check_charged(scope, calls.allocate, calls.free);
  return calls;
}

OnnxRuntimeCalls pool_onnxruntime() {
  const OrtApiBase* base = PRELOADED(OrtGetApiBase)();
  const OrtApi& api = *base->GetApi(ORT_API_VERSION);
  const auto check_engine = [&](OrtStatus* status) {
    if (status) throw InputError(api.GetErrorMessage(status));
  };
  OrtEnv* environment = nullptr;
  OrtSessionOptions* options = nullptr;
  OrtMemoryInfo* memory = nullptr;
  OrtAllocator* allocator = nullptr;
  check_engine(api.CreateEnv(ORT_LOGGING_LEVEL_WARNING, "bench", &environment));
  check_engine(api.CreateSessionOptions(&options));
  const tenure_handle scope = scope_with_budget();
  check(PRELOADED(tenure_pool_onnxruntime)(scope, base, options));
  check_engine(api.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  check_engine(api.GetSharedAllocator(environment, memory, &allocator));
  if (!allocator) throw InputError("ONNX Runtime has no shared allocator");
  check_charged(
      scope, [&](size_t bytes) { return allocator->Alloc(allocator, bytes); },
      [&](void* block) { allocator->Free(allocator, block); });
  return {allocator, reinterpret_cast<void* (*)(void*, size_t)>(allocator->Alloc),
          reinterpret_cast<void (*)(void*, void*)>(allocator->Free)};
}

}  // namespace tenure::bench
