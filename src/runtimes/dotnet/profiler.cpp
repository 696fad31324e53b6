#include "runtimes/dotnet/profiler.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>

#include "base/modules.hpp"
#include "base/text.hpp"
#include "holders/native_heap.hpp"
#include "hook/barrier.hpp"
#include "hook/symbols.hpp"
#include "record/visit.hpp"
#include "runtimes/dotnet/diagnostics.hpp"
#include "runtimes/dotnet/protocol.hpp"

namespace tenure::runtimes::dotnet {
namespace {

using namespace std::chrono_literals;

constinit std::atomic<Interface*> runtime_info = nullptr;
constinit std::atomic<bool> is_attached = false;
constinit std::atomic<bool> holds_up_unloading = false;
constinit std::atomic<HeapListener*> waiting = nullptr;
constinit std::atomic<HeapListener*> listening = nullptr;

template <class Condition>
void wait_until(Condition is_met, Duration patience) {
  for (const Clock::time_point deadline = Clock::now() + patience; !is_met() && Clock::now() < deadline;) usleep(1000);
}

Result ignore() { return 0; }

Result query_callbacks(Interface* self, const Guid* wanted, Interface** result) {
  *result = std::ranges::count(kCallbackInterfaces, wanted->first) ? self : nullptr;
  return *result ? 0 : kNoInterface;
}

// Collections can be asked for only here.
Result initialize(Interface*, Interface* runtime, const char* folder, uint32_t length) {
  if (length > 0) {
    char path[PATH_MAX] = "";
    std::string_view(folder, length).copy(path, sizeof path - 1);
    if (void* visit = hook::find_ours(record::kVisitFunction)) reinterpret_cast<void (*)(const char*)>(visit)(path);
    return kProfilerDeclined;
  }
  Interface* info = nullptr;
  Result result = kQueryInterface(runtime, &kInfo10, &info);
  if (result >= 0) result = kSetEventMask(info, kMonitorCollections | kMonitorModules);
  runtime_info = info;
  is_attached = result >= 0;
  return result;
}

Result on_detached(Interface*) {
  is_attached = false;
  return 0;
}

Result on_unloading(Interface*, Id) {
  wait_until([] { return !holds_up_unloading; }, 10s);
  return 0;
}

// Any other collection leaves dead objects in the older generations.
Result on_collection(Interface*, int32_t generations, const int32_t* is_collected, int32_t) {
  if (generations > 2 && is_collected[2]) listening = waiting.exchange(nullptr);
  return 0;
}

Result on_roots(Interface*, uint32_t count, const Id* objects, const uint32_t* kinds, const uint32_t* flags,
                const Id* ids) {
  HeapListener* listener = listening;
  for (uint32_t at = 0; listener && at < count; ++at) {
    if (objects[at] && !(flags[at] & kWeakRoot))
      listener->on_root(objects[at], kinds[at], kinds[at] == kStackRoot ? ids[at] : 0);
  }
  return 0;
}

Result on_object(Interface*, Id object, Id type, uint32_t references, const Id*) {
  HeapListener* listener = listening.load(std::memory_order_relaxed);
  return listener && listener->on_object(object, type, references > 0) ? 0 : kFailed;
}

Result on_collected(Interface*) {
  const hook::Unsampled own_work;
  if (HeapListener* listener = listening) listener->on_end();
  listening = nullptr;
  return 0;
}

Result create(Interface*, Interface*, const Guid* wanted, Interface** result) {
  static constinit std::array<void*, kCallbackSlots> table{};
  static constinit Interface callbacks{table.data()};
  table.fill(reinterpret_cast<void*>(ignore));
  table[0] = reinterpret_cast<void*>(query_callbacks);
  table[kModuleUnloadStarted] = reinterpret_cast<void*>(on_unloading);
  table[kObjectReferences] = reinterpret_cast<void*>(on_object);
  table[kGarbageCollectionStarted] = reinterpret_cast<void*>(on_collection);
  table[kGarbageCollectionFinished] = reinterpret_cast<void*>(on_collected);
  table[kRootReferences2] = reinterpret_cast<void*>(on_roots);
  table[kInitializeForAttach] = reinterpret_cast<void*>(initialize);
  table[kProfilerDetachSucceeded] = reinterpret_cast<void*>(on_detached);
  return query_callbacks(&callbacks, wanted, result);
}

Result query_factory(Interface* self, const Guid*, Interface** result) {
  *result = self;
  return 0;
}

}  // namespace

Profiler::Profiler() {
  wait_until([] { return !is_attached; }, 2s);
  const std::string agent = module_at(&kOwnProfiler).value_or(Module{}).path();
  const bool was_attached_before = runtime_info != nullptr;
  holds_up_unloading = true;
  std::optional<Result> result;
  // The runtime frees the slot a moment after it has said so.
  for (int attempt = 0; attempt == 0 || (result == kProfilerIsActive && was_attached_before && attempt < 20);
       ++attempt) {
    if (attempt) usleep(10'000);
    result = attach_profiler(connect_to_runtime().get(), agent);
  }
  if (result && *result >= 0) {
    // An unload that began before must have ended.
    usleep(50'000);
    return;
  }
  holds_up_unloading = false;
  if (!result)
    throw holders::GaveUp("The .NET diagnostics socket does not answer. DOTNET_EnableDiagnostics=0 turns it off.");
  throw holders::GaveUp(result == kProfilerIsActive
                            ? "Another profiler, such as a monitoring agent, has .NET's one slot."
                            : strf(".NET refused the profiler, with {:#x}.", static_cast<uint32_t>(*result)));
}

Profiler::~Profiler() {
  holds_up_unloading = false;
  kSetEventMask(info(), 0);
  kRequestProfilerDetach(info(), 1);
}

Interface* Profiler::info() const { return runtime_info; }

bool Profiler::collect(HeapListener& listener) {
  holds_up_unloading = false;
  waiting = &listener;
  kForceGC(info());
  const bool has_begun = !waiting.exchange(nullptr);
  wait_until([] { return !listening; }, 1h);
  return has_begun;
}

}  // namespace tenure::runtimes::dotnet

// The runtime looks this up in the library that it is told of. Any other caller meant another library's.
extern "C" [[gnu::visibility("default")]] int32_t DllGetClassObject(  // NOLINT(readability-identifier-naming)
    const tenure::runtimes::dotnet::Guid* type, const tenure::runtimes::dotnet::Guid* wanted,
    tenure::runtimes::Interface** result) {
  using namespace tenure::runtimes::dotnet;
  if (*type != kOwnProfiler) {
    void* other = tenure::hook::find_original("DllGetClassObject", __builtin_return_address(0));
    return other ? reinterpret_cast<decltype(&DllGetClassObject)>(other)(type, wanted, result) : kClassNotAvailable;
  }
  static void* const table[] = {reinterpret_cast<void*>(query_factory), reinterpret_cast<void*>(ignore),
                                reinterpret_cast<void*>(ignore), reinterpret_cast<void*>(create),
                                reinterpret_cast<void*>(ignore)};
  static constinit tenure::runtimes::Interface factory{table};
  return query_factory(&factory, wanted, result);
}
