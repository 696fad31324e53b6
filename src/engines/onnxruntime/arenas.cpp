#include "engines/onnxruntime/arenas.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "base/modules.hpp"
#include "engines/onnxruntime/values.hpp"
#include "hook/imports.hpp"
#include "hook/locked_source.hpp"

namespace tenure::engines::onnxruntime {
namespace {

constexpr int kMostDevices = 16;

struct Arena {
  const Api* api;
  std::shared_ptr<void> library;  // keeps the engine loaded while the recorder may call it
  std::shared_ptr<OrtAllocator> allocator;
  const OrtMemoryInfo* identity;  // the same for all sessions that share one arena; null once it must not be asked
  record::Row row;
  void* (*exception_record)() = nullptr;  // of the engine's C++ runtime

  // The engine allocates for its answer. If that fails on a thread that has never thrown, the loader must allocate too,
  // and ends the process. So a thread gets its record of exceptions while there is memory, and asks only then.
  bool is_safe_to_ask() const {
    for (const size_t bytes : {size_t{64} << 10, size_t{32}}) {
      void* volatile probe = std::malloc(bytes);
      if (!probe) return false;
      std::free(probe);
    }
    return !exception_record || exception_record();
  }

  // False if this allocator is no arena.
  bool refresh() {
    OrtKeyValuePairs* figures = nullptr;
    if (!api->ask(kAllocatorGetStats, allocator.get(), &figures)) return false;
    const auto figure = [&](const char* key) -> uint64_t {
      const char* text = (*api)[kGetKeyValue](figures, key);
      return text ? std::strtoull(text, nullptr, 10) : 0;
    };
    const bool is_arena = (*api)[kGetKeyValue](figures, "TotalAllocated") != nullptr;
    row.reading = {
        .count = 1, .bytes = figure("TotalAllocated"), .used_bytes = figure("InUse"), .peak_bytes = figure("MaxInUse")};
    (*api)[kReleaseKeyValuePairs](figures);
    return is_arena;
  }
};

class Arenas final : public hook::LockedSource {
 public:
  void add(const OrtSession* session, std::vector<Arena> arenas) {
    const std::lock_guard lock(mutex_);
    by_session_[session].swap(arenas);
  }

  // The caller drops them, outside the lock.
  std::vector<Arena> take(const OrtSession* session) {
    const std::lock_guard lock(mutex_);
    auto entry = by_session_.extract(session);
    return entry ? std::move(entry.mapped()) : std::vector<Arena>();
  }

  void contribute(record::Snapshot& snapshot) override {
    const std::lock_guard lock(mutex_);
    std::set<const OrtMemoryInfo*> seen;
    for (auto& [session, arenas] : by_session_) {
      for (Arena& arena : arenas) {
        if (!arena.identity || !seen.insert(arena.identity).second) continue;
        if (!exiting_ && arena.is_safe_to_ask()) arena.refresh();
        snapshot.rows.push_back(arena.row);
      }
    }
  }

  // Each keeps its session's memory, and a session may be released unseen from now on.
  void forget() override {
    std::map<const OrtSession*, std::vector<Arena>> dropped;
    const std::lock_guard lock(mutex_);
    if (!exiting_) dropped.swap(by_session_);
  }

  void after_fork(bool in_child) override {
    // A thread that the child lacks may have held an arena's lock, and asking would then block for good.
    if (in_child) {
      for (auto& [session, arenas] : by_session_) {
        for (Arena& arena : arenas) arena.identity = nullptr;
      }
    }
    mutex_.unlock();
  }

  void stop_asking() {
    exiting_ = true;
    // Waits out a reading in progress, but not for good: exit may have interrupted this very thread.
    if (mutex_.try_lock_for(std::chrono::milliseconds(500))) mutex_.unlock();
  }

 private:
  std::atomic<bool> exiting_ = false;
  std::map<const OrtSession*, std::vector<Arena>> by_session_;
};

// Null until there is an arena, so that releasing a session needs no memory.
constinit std::atomic<Arenas*> known_arenas = nullptr;

Arenas& all_arenas() {
  Arenas& arenas = source<Arenas>();
  // Registered after the engine's static objects were made, so it runs before they are destroyed.
  if (!known_arenas && std::atexit([] { source<Arenas>().stop_asking(); }) != 0) throw std::bad_alloc();
  return *(known_arenas = &arenas);
}

std::shared_ptr<void> hold_library(const Api& api) {
  const std::optional<Module> engine = module_at(reinterpret_cast<const void*>(api[kCreateStatus]));
  if (!engine || engine->loaded_as.empty()) return nullptr;
  return hook::open_loaded(engine->loaded_as);
}

}  // namespace

void watch_arenas(const Api& api, const OrtSession* session, StackId stack) {
  if (!api.has(kAllocatorGetStats)) {
    return notice("This ONNX Runtime is older than 1.23 and gives no arena figures, so an idle arena is not reported.");
  }
  std::vector<Arena> arenas;
  for (int device = -1; device < kMostDevices; ++device) {
    OrtMemoryInfo* memory = nullptr;
    if (!api.ask(kCreateMemoryInfo, device < 0 ? "Cpu" : "Cuda", kArenaAllocator, std::max(device, 0), kDefaultMemory,
                 &memory))
      break;
    OrtAllocator* allocator = nullptr;
    const bool present = api.ask(kCreateAllocator, session, memory, &allocator);
    api[kReleaseMemoryInfo](memory);
    if (!present) continue;
    // Owned before anything else can fail: left behind, it would keep the session's arena for good.
    Arena arena{.api = &api, .allocator = {allocator, api[kReleaseAllocator]}};
    arena.library = hold_library(api);
    arena.exception_record = reinterpret_cast<void* (*)()>(dlsym(arena.library.get(), "__cxa_get_globals"));
    dlerror();
    if (!api.ask(kAllocatorGetInfo, allocator, &arena.identity) || !arena.refresh()) continue;
    arena.row.key = {record::Subject::kCache, kSessionType.name, space_of(api, arena.identity), "", stack};
    arena.row.key.containment = kSessionType.containment();
    arenas.push_back(std::move(arena));
  }
  if (!arenas.empty()) all_arenas().add(session, std::move(arenas));
}

void forget_arenas(const OrtSession* session) noexcept {
  if (Arenas* known = known_arenas) known->take(session);
}

}  // namespace tenure::engines::onnxruntime
