#include "hook/guarded_calls.hpp"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <map>
#include <memory>

#include "base/modules.hpp"
#include "hook/attempt.hpp"
#include "hook/guard.hpp"
#include "hook/guard_stubs.hpp"
#include "hook/imports.hpp"
#include "hook/locked_source.hpp"

namespace tenure::hook {
namespace {

// Not a variable, nor the stub that a program has for a function whose address it takes.
bool is_function(const void* address) {
  Dl_info place;
  void* found = nullptr;
  if (!dladdr1(address, &place, &found, RTLD_DL_SYMENT) || !found || place.dli_saddr != address) return false;
  const auto* symbol = static_cast<const Elf64_Sym*>(found);
  return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

// Null if the function needs none.
void* stub_for(const CallFamily& family, std::string_view symbol, void* function) {
  if (!function || is_ours(function) || !is_function(function)) return nullptr;
  const std::string_view name = symbol.substr(family.prefix.size());
  const auto listed = std::ranges::find(family.listed, name, &CallFamily::Listed::name);
  void* stub = listed != family.listed.end() ? guard_stub(function, listed->signature) : guard_stub(function, name);
  return stub != function ? stub : nullptr;
}

// Unlike RTLD_DEFAULT, this does not keep the library that has it loaded for good.
void* find_global(const char* symbol) {
  void* found = real_dlsym()(open_loaded("").get(), symbol);
  return !found || is_ours(found) || is_function(found) ? found : find_next(symbol);
}

// Null where that cannot be told before the loader binds it.
void* callee_of(const CallSlot& slot, void* module) {
  void* bound = std::atomic_ref(*slot.address).load();
  if (module_name_at(bound) != module_name_at(slot.address)) return bound;
  void* global = find_global(slot.symbol.c_str());
  if (slot.module.empty()) return global;
  void* own = real_dlsym()(module, slot.symbol.c_str());
  return !global || global == own ? own : nullptr;
}

// Its lock keeps a fork from finding the loader's list of modules locked, or a page of imports writable.
class LinkedCalls final : public LockedSource {
 public:
  void patch(const CallFamily& family) {
    std::unique_lock lock = lock_if_possible();
    if (!lock) return;
    const uint64_t loads = load_count();
    if (patched_at_[&family] == loads) return;
    std::vector<CallSlot> slots = call_slots_with_prefix(family.prefix);
    lock.unlock();
    // An engine's calls to itself belong to a call that was checked already.
    std::erase_if(slots, [](const CallSlot& slot) { return slot.definition != nullptr; });
    for (const CallSlot& slot : slots) patch(family, slot);
    dlerror();
    lock.lock();
    patched_at_[&family] = loads;
  }

  bool has_patched(const CallFamily& family) {
    const std::unique_lock lock = lock_if_possible();
    return lock && patched_at_.contains(&family);
  }

 private:
  // Its holder may be waiting for the loader's list, which this thread has if it is in a dl_iterate_phdr callback.
  std::unique_lock<std::timed_mutex> lock_if_possible() { return {mutex_, std::chrono::milliseconds(100)}; }

  void patch(const CallFamily& family, const CallSlot& slot) {
    const OpenModule module = open_loaded(slot.module);
    const char* name = module ? module_name_at(slot.address) : nullptr;
    if (!name || name != slot.module) return;
    void* stub = stub_for(family, slot.symbol, callee_of(slot, module.get()));
    if (!stub) return;
    const std::lock_guard lock(mutex_);
    if (!overwrite(slot, stub))
      observe([] { notice("The system forbids patching a module's imports, so the guard misses some of its calls."); });
  }

  std::map<const CallFamily*, uint64_t> patched_at_;
};

constinit std::atomic<LinkedCalls*> known_calls = nullptr;

// A sanitizer calls dlsym to find the real strncmp, before its own works.
bool is_member(const CallFamily& family, const char* symbol) {
  for (const char letter : family.prefix) {
    if (*symbol++ != letter) return false;
  }
  return !family.prefix.empty();
}

}  // namespace

void guard_linked_calls(const CallFamily& family) noexcept {
  if (!guarding() || !recorder()) return;
  attempt([&] {
    known_calls = &source<LinkedCalls>();
    known_calls.load()->patch(family);
  });
}

void* guard_look_up(std::span<const CallFamily* const> families, Dlsym dlsym, void* handle, const char* symbol,
                    const void* caller) noexcept {
  // Whoever asks for the next definition is a wrapper, which a stub has called.
  if (handle == RTLD_NEXT || is_ours(caller)) return nullptr;
  void* stub = nullptr;
  for (const CallFamily* family : families) {
    // A library that was opened since is about to be called.
    LinkedCalls* linked = handle != RTLD_DEFAULT ? known_calls.load() : nullptr;
    if (linked && linked->has_patched(*family)) guard_linked_calls(*family);
    if (!is_member(*family, symbol) || !guarding()) continue;
    attempt([&] {
      void* found = dlsym(handle, symbol);
      if (!found && handle == RTLD_DEFAULT) found = find_for(symbol, caller);
      stub = stub_for(*family, symbol, found);
      dlerror();
    });
  }
  return stub;
}

}  // namespace tenure::hook
