#include "runtimes/dotnet/safe_entry.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>

#include <algorithm>
#include <array>

#include "base/modules.hpp"
#include "base/unwinder.hpp"
#include "hook/symbols.hpp"
#include "runtimes/authors.hpp"

namespace tenure::runtimes::dotnet {
namespace {

constexpr size_t kDeepestNativeCall = 256;
// What the runtime itself takes to be enough for any of its methods. The walker may have to be compiled.
constexpr uintptr_t kRoomOnStack = uintptr_t{128} << 10;

struct Range {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool holds(uintptr_t address) const { return address >= begin && address < end; }
};

// Functions of the C library that allocate for their caller and hold no lock.
constexpr std::array kLockFreeNames = {"strdup", "strndup", "wcsdup"};
constinit std::array<Range, kLockFreeNames.size()> lock_free{};

// The walker needs the runtime's locks, and may need those of the C library, the loader and the unwinder.
bool may_hold_needed_lock(uintptr_t call) {
  const char* module = module_name_at(reinterpret_cast<const void*>(call));
  if (!module) return false;
  if (is_in_runtime(call)) return true;
  const Author author = author_of_module(module);
  if (author != Author::kSystem) return author == Author::kRuntime;
  return std::ranges::none_of(lock_free, [&](const Range& function) { return function.holds(call); });
}

// Empty if it is not known.
Range own_stack() {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::optional<Range> stack;
  if (stack) return *stack;
  stack.emplace();
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t bytes = 0;
  if (pthread_attr_getstack(&attributes, &lowest, &bytes) == 0)
    stack = {reinterpret_cast<uintptr_t>(lowest), reinterpret_cast<uintptr_t>(lowest) + bytes};
  pthread_attr_destroy(&attributes);
  return *stack;
}

}  // namespace

void prepare_safe_entry() {
  for (size_t at = 0; at < lock_free.size(); ++at) {
    void* function = hook::find_next(kLockFreeNames[at]);
    Dl_info info;
    void* symbol = nullptr;
    if (!function || !dladdr1(function, &info, &symbol, RTLD_DL_SYMENT) || !symbol) continue;
    const auto begin = reinterpret_cast<uintptr_t>(function);
    lock_free[at] = {begin, begin + static_cast<const Elf64_Sym*>(symbol)->st_size};
  }
}

[[gnu::noinline]] std::span<const uintptr_t> stack_if_safe_to_enter() {
  Unwinder unwinder(TENURE_THIS_FRAME);
  const uintptr_t innermost = unwinder.slot();
  for (size_t depth = 0; unwinder.step(); ++depth) {
    if (depth == kDeepestNativeCall || may_hold_needed_lock(unwinder.return_address() - 1)) return {};
  }
  // Managed code has no unwind tables. Nor has some other code, and what called that would not have been seen.
  if (unwinder.end() != Unwinder::End::kUnknownCode) return {};
  if (!is_in_ordinary_call({unwinder.return_address(), unwinder.slot()})) return {};
  const Range stack = own_stack();
  if (!stack.holds(innermost) || !stack.holds(unwinder.slot()) || innermost - stack.begin < kRoomOnStack) return {};
  return {reinterpret_cast<const uintptr_t*>(unwinder.slot()), (stack.end - unwinder.slot()) / sizeof(uintptr_t)};
}

}  // namespace tenure::runtimes::dotnet
