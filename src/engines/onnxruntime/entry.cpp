// The engine's one entry point hands out a table of functions. Callers get a copy with hooks in some slots.

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "base/modules.hpp"
#include "base/text.hpp"
#include "engines/onnxruntime/guarded_slots.hpp"
#include "engines/onnxruntime/hooks.hpp"
#include "engines/onnxruntime/pool_hooks.hpp"
#include "engines/onnxruntime/python_module.hpp"
#include "hook/guard_stubs.hpp"
#include "hook/imports.hpp"
#include "hook/locked_source.hpp"
#include "hook/symbols.hpp"
#include "runtimes/dotnet/delegates.hpp"

namespace tenure::engines::onnxruntime {
namespace {

using GetApiBase = const ApiBase* (*)();

// A process can load several builds of the engine, and a plain function pointer cannot say which one is meant.
// So each gets its own set of hook functions.
constexpr size_t kMostCopies = 4;
// The table grows with every release and does not state its length. This is five times today's.
constexpr size_t kMostSlots = 2048;

struct Copy {
  GetApiBase original = nullptr;
  const ApiBase* original_base = nullptr;
  ApiBase base{};
  Api api;
  std::array<std::array<void*, kMostSlots>, 3> patched{};
  // For a late agent, which has to put its hooks into the engine's own table.
  std::array<void*, kMostSlots> unpatched{};

  bool has_hooks_in(const void* table) const {
    return api.tables[0] == unpatched.data() && static_cast<void* const*>(table)[kRun.index] == patched[0][kRun.index];
  }
};

constinit Copy copies[kMostCopies];

class CopiesLock final : public hook::LockedSource {
 public:
  // Use it inside `observe`.
  static std::unique_lock<std::timed_mutex> take() { return std::unique_lock(source<CopiesLock>().mutex_); }
};

// Takes in whatever follows the table too, up to the end of its segment; nobody calls those slots.
void copy_table(Copy& copy, Table table, const void* original) {
  const std::optional<Module> engine = original ? module_at(original) : std::nullopt;
  const auto at = static_cast<size_t>(table);
  copy.api.tables[at] = engine ? static_cast<void* const*>(original) : nullptr;
  if (!engine) return;
  const size_t readable = (engine->segment_end - reinterpret_cast<uintptr_t>(original)) / sizeof(void*);
  std::copy_n(copy.api.tables[at], std::min(readable, kMostSlots), copy.patched[at].begin());
}

template <size_t kIndex>
class Patcher {
 public:
  static const ApiBase* get_api_base() {
    copy().original_base = copy().original();
    if (!copy().original_base) return nullptr;
    copy().base = {get_api, copy().original_base->get_version_string};
    return &copy().base;
  }

  static void patch_in_place() {
    const ApiBase* base = copy().original();
    const uint32_t version = base ? version_of(*base) : 0;
    const auto* table = static_cast<void* const*>(
        version < kOldestVersion ? nullptr : base->get_api(std::min(version, kNewestKnownVersion)));
    const std::optional<Module> engine = module_at(table);
    if (!engine) return notice("This ONNX Runtime is older than 1.10, and is not watched.");
    const size_t slots =
        std::min((engine->segment_end - reinterpret_cast<uintptr_t>(table)) / sizeof(void*), kMostSlots);
    if (const auto lock = CopiesLock::take(); !copy().has_hooks_in(table)) {
      if (copy().api.tables[0] != table) patch(table, version);
      std::copy_n(table, slots, copy().unpatched.begin());
      copy().api.tables[0] = copy().unpatched.data();
      for (size_t at = 0; at < slots; ++at) {
        // What follows the table may have changed since it was copied.
        if (hook::is_ours(copy().patched[0][at])) hook::overwrite(hook::slot_at(table + at), copy().patched[0][at]);
      }
    }
    runtimes::dotnet::replace_delegates("Microsoft.ML.OnnxRuntime", "Microsoft.ML.OnnxRuntime.NativeMethods", hook_for);
  }

 private:
  // The linker may have folded the releases of several types into one function. The hook of any of them will do.
  static void* hook_for(void* function) {
    for (size_t at = 0; at < kMostSlots; ++at) {
      if (copy().unpatched[at] == function && hook::is_ours(copy().patched[0][at])) return copy().patched[0][at];
    }
    return nullptr;
  }

  static Copy& copy() { return copies[kIndex]; }

  static const void* get_api(uint32_t version) {
    const void* table = copy().original_base->get_api(version);
    if (!table) return nullptr;
    observe([&] {
      const uint32_t engine_version = std::max(version, version_of(*copy().original_base));
      if (engine_version < kOldestVersion) return notice("This ONNX Runtime is older than 1.10, and is not watched.");
      if (version > kNewestKnownVersion) {
        notice(strf("This program uses ONNX Runtime 1.{}. Objects made by calls newer than 1.{} are not counted.",
                    version, kNewestKnownVersion));
      }
      const auto lock = CopiesLock::take();
      if (copy().has_hooks_in(table)) return;
      if (copy().api.tables[0] != table || copy().api.version != engine_version) patch(table, engine_version);
      if (copy().api.tables[0]) table = copy().patched[0].data();
    });
    return table;
  }

  template <const auto& kSlot, class Hook, class Result, class... Arguments>
  static void install(const Slot<Result(Arguments...)>&) {
    Result (*const stand_in)(Arguments...) = [](Arguments... arguments) {
      // An asynchronous run's uses end before its callback, which may come before the call returns.
      if constexpr (std::is_same_v<Result, Status> && !(std::is_same_v<Arguments, RunCallback> || ...)) {
        return hooks::with_uses<Hook>(copy().api, kSlot, arguments...);
      } else {
        return Hook{}(copy().api, kSlot, arguments...);
      }
    };
    if (copy().api.has(kSlot))
      copy().patched[static_cast<size_t>(kSlot.table)][kSlot.index] = reinterpret_cast<void*>(stand_in);
  }

  template <const auto&... kSlots, class Hook>
  static void replace(Hook) {
    (install<kSlots, Hook>(kSlots), ...);
  }

  // For a call that returns one of the smaller tables. Asking for it early could print a warning.
  template <Table kTable, void (*kPatch)()>
  static constexpr auto kGivesTable = [](Api& api, auto slot) {
    auto* table = api[slot]();
    observe([&] {
      const auto lock = CopiesLock::take();
      constexpr auto kAt = static_cast<size_t>(kTable);
      if (api.tables[kAt] != static_cast<const void*>(table)) {
        copy_table(copy(), kTable, table);
        kPatch();
      }
      if (api.tables[kAt]) table = reinterpret_cast<decltype(table)>(copy().patched[kAt].data());
    });
    return table;
  };

  static void patch_model_editor() {
    replace<kAddInitializerToGraph>(hooks::kTakesValue);
    replace<kCreateSessionFromModel>(hooks::on_pool(hooks::kMakesSession));
    replace<kCreateModelEditorSession, kCreateModelEditorSessionFromArray>(hooks::kMakesUnfinishedSession);
  }

  static void patch_interop() { replace<kCreateTensorFromMemory>(hooks::kMakesValue<true>); }

  static intptr_t refuse() { return reinterpret_cast<intptr_t>(hooks::refuse_released(copy().api)); }

  // A slot that an older engine lacks is never called, whatever is in it.
  static void guard_other_slots() {
    auto& table = copy().patched[0];
    const auto guard = [&](size_t index, const hook::Signature& signature) {
      if (table[index]) table[index] = hook::guard_stub(table[index], signature);
    };
#define TENURE_GUARD(name, index, signature) guard(index, Signatures<refuse>::signature);
    TENURE_ORT_GUARDED_SLOTS(TENURE_GUARD)
#undef TENURE_GUARD
  }

  static void patch(const void* table, uint32_t version) {
    using namespace hooks;
    // First, so that a failure leaves the tables as earlier callers need them.
    copy_table(copy(), Table::OrtApi, table);
    copy().api.tables = {copy().api.tables[0]};
    copy().api.version = version;
    replace<kCreateSession, kCreateSessionFromArray, kCreateSessionWithPrepackedWeightsContainer,
            kCreateSessionFromArrayWithPrepackedWeightsContainer>(on_pool(kMakesSession));
    replace<kRegisterAllocator, kCreateAndRegisterAllocator>(kRegistersAllocator);
    replace<kReleaseEnv>(kReleasesEnvironment);
    replace<kCreateAndRegisterAllocatorV2>(kRegistersArena);
    replace<kCreateSharedAllocator>(kCreatesSharedAllocator);
    replace<kUnregisterAllocator, kReleaseSharedAllocator>(kRemovesAllocator);
    replace<kAddRunConfigEntry>(kAddsRunSetting);
    replace<kCreateSessionOptions, kCloneSessionOptions, kCreateRunOptions, kCreateIoBinding>(kMakesHandle);
    replace<kCreateTensorAsOrtValue, kCreateTensorWithDataAndDeleterAsOrtValue, kGetValue, kCreateOpaqueValue,
            kCreateSparseTensorAsOrtValue, kKernelInfoGetAttribute_tensor, kOpAttr_GetTensorAttributeAsOrtValue>(
        kMakesValue<false>);
    replace<kCreateTensorWithDataAsOrtValue, kCreateSparseTensorWithValuesAsOrtValue>(kMakesValue<true>);
    replace<kCreateValue>(kMakesContainer);
    replace<kRun>(kRuns);
    replace<kRunAsync>(kRunsAsync);
    replace<kGetBoundOutputValues>(kMakesBoundOutputs);
    replace<kBindOutput>(kBindsOutput);
    replace<kBindOutputToDevice>(kBindsToDevice);
    replace<kFillStringTensor, kFillSparseTensorCoo, kFillSparseTensorCsr, kFillSparseTensorBlockSparse>(kFillsValue);
    replace<kFillStringTensorElement>(kFillsString<1>);
    replace<kGetResizedStringTensorElementBuffer>(kFillsString<0>);
    replace<kReleaseSessionOptions, kReleaseRunOptions, kReleaseIoBinding>(kReleasesHandle);
    replace<kReleaseValue>(kReleasesValue);
    replace<kReleaseSession>(kReleasesSession);
    if (hook::guarding()) guard_other_slots();
    replace<kGetModelEditorApi>(kGivesTable<Table::OrtModelEditorApi, patch_model_editor>);
    replace<kGetInteropApi>(kGivesTable<Table::OrtInteropApi, patch_interop>);
  }
};

constexpr GetApiBase kWrappers[kMostCopies] = {Patcher<0>::get_api_base, Patcher<1>::get_api_base,
                                               Patcher<2>::get_api_base, Patcher<3>::get_api_base};

GetApiBase wrap(GetApiBase original) {
  GetApiBase result = original;
  observe([&] {
    const auto lock = CopiesLock::take();
    Copy* copy = std::ranges::find(copies, original, &Copy::original);
    if (copy == std::end(copies)) {
      copy = std::ranges::find_if(
          copies, [](const Copy& one) { return !module_name_at(reinterpret_cast<void*>(one.original)); });
      if (copy == std::end(copies)) return notice("Only the first four loaded copies of ONNX Runtime are watched.");
      copy->original = original;
      copy->api.tables = {};
    }
    result = kWrappers[copy - copies];
  });
  return result;
}

const ApiBase* get_api_base(GetApiBase original) { return wrap(original)(); }

}  // namespace

void join_loaded() {
  constexpr void (*kPatchers[kMostCopies])() = {Patcher<0>::patch_in_place, Patcher<1>::patch_in_place,
                                                Patcher<2>::patch_in_place, Patcher<3>::patch_in_place};
  for (const std::string& library : loaded_libraries()) {
    if (file_name(library).starts_with("onnxruntime_pybind11_state")) {
      join_python_module();
    } else if (void* own = hook::symbol_in(library.c_str(), "OrtGetApiBase");
               own && !hook::is_ours(own) && library == module_name_at(own)) {
      const GetApiBase* wrapper = std::ranges::find(kWrappers, wrap(reinterpret_cast<GetApiBase>(own)));
      if (wrapper != std::end(kWrappers)) kPatchers[wrapper - kWrappers]();
    }
  }
}

TENURE_DEFINE_ENTRIES(TENURE_ONNXRUNTIME_ENTRIES, 0)

}  // namespace tenure::engines::onnxruntime
