#include "base/native_stack.hpp"

#include <dlfcn.h>
#include <unwind.h>

#include <atomic>

#include "base/modules.hpp"

namespace tenure {
namespace {

using Backtrace = int (*)(void** addresses, int capacity);

int compiler_backtrace(void** addresses, int capacity) {
  struct Walk {
    void** addresses;
    int capacity, depth;
  } walk{addresses, capacity, 0};
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* context) {
        auto& state = *static_cast<Walk*>(context);
        const uintptr_t address = _Unwind_GetIP(frame);
        if (address) state.addresses[state.depth++] = reinterpret_cast<void*>(address);
        return address && state.depth < state.capacity ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  return walk.depth;
}

std::atomic<Backtrace> backtrace{compiler_backtrace};

Frame frame_at(const void* return_address) {
  // The return address may already belong to the next line.
  const void* call = static_cast<const char*>(return_address) - 1;
  const std::optional<Module> module = module_at(call);
  if (!module) return {.address = reinterpret_cast<uintptr_t>(call)};
  return {.module = module->path(),
          .build_id = module->build_id,
          .address = reinterpret_cast<uintptr_t>(call) - module->load_offset};
}

}  // namespace

void load_fast_unwinder() {
  static std::atomic_flag tried;
  if (tried.test_and_set()) return;
  // Never linked: in the global scope its _Unwind functions would replace those that the host throws with.
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  void* found = library ? dlsym(library, "unw_backtrace") : nullptr;
  if (found) {
    backtrace = reinterpret_cast<Backtrace>(found);
  } else {
    dlerror();  // not the host's error
  }
}

StackId capture_native_stack(StackTable& table) {
  void* buffer[StackTable::kMaxDepth];
  const std::span addresses(buffer, static_cast<size_t>(backtrace.load()(buffer, StackTable::kMaxDepth)));
  uint64_t key = 0;
  for (const void* address : addresses) key = mix(key, reinterpret_cast<uintptr_t>(address));
  if (const std::optional<StackId> known = table.find(key)) return *known;
  std::vector<Frame> frames;
  frames.reserve(addresses.size());
  for (const void* address : addresses) frames.push_back(frame_at(address));
  return table.add(key, frames);
}

}  // namespace tenure
