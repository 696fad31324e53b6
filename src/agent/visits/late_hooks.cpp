#include "agent/visits/late_hooks.hpp"

#include <dlfcn.h>

#include <bitset>
#include <memory>
#include <unordered_map>

#include "agent/confinement.hpp"
#include "agent/sampling/malloc_hooks.hpp"
#include "agent/watching.hpp"
#include "base/modules.hpp"
#include "base/text.hpp"
#include "engines/entry_points.hpp"
#include "hook/imports.hpp"
#include "hook/symbols.hpp"
#include "runtimes/authors.hpp"

namespace tenure::agent {
namespace {

constexpr const char* kAllocating[] = {"free",     "realloc",       "malloc", "calloc", "posix_memalign",
                                       "memalign", "aligned_alloc", "valloc", "pvalloc"};
constexpr const char* kOthers[] = {"munmap", "mremap", "mmap", "mmap64", "dlsym", "dlclose"};

constexpr const char* kDeletes[] = {"_ZdlPv", "_ZdlPvm", "_ZdlPvRKSt9nothrow_t",
                                    "_ZdaPv", "_ZdaPvm", "_ZdaPvRKSt9nothrow_t"};

// As jemalloc and tcmalloc have. Their `new` and malloc give the same blocks.
bool allocator_has_own_new() {
  const void* own = hook::find_next("_Znwm");
  return own && module_name_at(own) == module_name_at(allocator_address());
}

class Hooks {
 public:
  Hooks() {
    // A program's own malloc frees without passing any slot.
    if (!has_own_malloc()) add_all(kAllocating);
    if (!has_own_malloc() && allocator_has_own_new()) {
      for (const char* symbol : kDeletes) add(symbol, hook::find_ours("free"));
      for (const char* symbol : {"_Znwm", "_Znam"}) add(symbol, reinterpret_cast<void*>(sampled_new));
    }
    add_all(kOthers);
    add_all(confining_functions());
    for (const auto& [engine, entries] : engines::kEntryPoints) {
      for (const hook::Entry& entry : entries()) add(entry.symbol, hook::find_ours(entry.symbol));
    }
  }

  // An engine has a hundred thousand imports, and most begin otherwise.
  void* named(const char* symbol) const {
    if (!starts_[start_of(symbol)]) return nullptr;
    const auto found = by_name_.find(symbol);
    return found == by_name_.end() ? nullptr : found->second;
  }

 private:
  static size_t start_of(const char* symbol) {
    size_t hash = 0;
    for (int at = 0; at < 8 && symbol[at]; ++at) hash = hash * 31 + static_cast<unsigned char>(symbol[at]);
    return hash % kStarts;
  }

  void add(const char* symbol, void* function) {
    by_name_[symbol] = function;
    starts_.set(start_of(symbol));
  }

  void add_all(std::span<const char* const> symbols) {
    for (const char* symbol : symbols) add(symbol, hook::find_ours(symbol));
  }

  static constexpr size_t kStarts = 1 << 14;

  std::unordered_map<std::string_view, void*> by_name_;
  std::bitset<kStarts> starts_;
};

// A library that was bound to another definition, or a variable that the program has set, stays as it is.
bool leads_where_the_hook_does(const hook::CallSlot& slot, void* now) {
  void* original = hook::find_for(slot.symbol.c_str(), static_cast<const void*>(slot.address));
  if (!original) return false;
  if (now == original) return true;
  return slot.is_lazy && now != slot.definition && module_name_at(now) == module_name_at(slot.address);
}

void patch_module(const std::string& name, const Hooks& hooks) {
  const hook::OpenModule held = hook::open_loaded(name);
  if (!held) return;
  for (const hook::CallSlot& slot : hook::slots_in(name, [&](const char* symbol) { return hooks.named(symbol); })) {
    void* now = std::atomic_ref(*slot.address).load();
    void* ours = hooks.named(slot.symbol.c_str());
    if (now != ours && leads_where_the_hook_does(slot, now) && !hook::overwrite(slot, ours))
      hook::notice(strf("The system forbids redirecting the calls of {}, so those are not watched.", name));
  }
}

}  // namespace

void patch_imports() {
  static constinit const Hooks* hooks = nullptr;
  if (!hook::came_late()) return;
  if (!hooks) hooks = new Hooks;
  patch_module("", *hooks);
  for (const std::string& library : loaded_libraries()) {
    if (runtimes::author_of_module(library) != runtimes::Author::kTenure) patch_module(library, *hooks);
  }
  dlerror();
}

}  // namespace tenure::agent
