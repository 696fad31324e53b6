#include "runtimes/python/executors.hpp"

#include <atomic>

#include "hook/barrier.hpp"
#include "hook/symbols.hpp"
#include "runtimes/python/scripts.hpp"

namespace tenure::runtimes::python {
namespace {

using Init = Object* (*)();
using Put = Object* (*)(Object * queue, Object* const* arguments, ptrdiff_t count, Object* keywords);

constexpr int kFastCallWithKeywords = 0x82;
constexpr int kMethodsSlot = 64;
constexpr size_t kWorkerFrames = 80;

constinit std::atomic<Init> original_init = nullptr;
constinit std::atomic<Put> original_put = nullptr;

// By the work item's address: a check in the upper half, and the stack in the lower. Nothing is ever removed, since the
// next item at an address overwrites the last. An item that loses its place only loses its submitter.
constinit std::atomic<uint64_t> submitters[1 << 16];

std::atomic<uint64_t>& place_of(const void* item) {
  return submitters[(reinterpret_cast<uintptr_t>(item) >> 4) % std::size(submitters)];
}

uint64_t check_of(const void* item) { return mix(0, reinterpret_cast<uintptr_t>(item)) << 32; }

Object* put(Object* queue, Object* const* arguments, ptrdiff_t count, Object* keywords) {
  hook::observe([&] {
    if (count != 1 || !is_submitting()) return;
    StackTable& table = hook::recorder()->stacks();
    const std::optional<StackId> stack = table.crowded() ? std::nullopt : stack_to_hand_over(table);
    place_of(arguments[0]) = check_of(arguments[0]) | static_cast<uint32_t>(stack.value_or(StackId::kUnknown));
  });
  return original_put.load(std::memory_order_relaxed)(queue, arguments, count, keywords);
}

void replace_put(Object* module) {
  const auto names_of = hook::function_anywhere<Object*(Object*)>("PyModule_GetDict");
  const auto look_up = hook::function_anywhere<Object*(Object*, const char*)>("PyDict_GetItemString");
  const auto slot_of = hook::function_anywhere<Method*(Object*, int)>("PyType_GetSlot");
  Object* type = names_of && look_up && slot_of ? look_up(names_of(module), "SimpleQueue") : nullptr;
  for (Method* method = type ? slot_of(type, kMethodsSlot) : nullptr; method && method->name; ++method) {
    if (std::string_view(method->name) != "put" || method->flags != kFastCallWithKeywords) continue;
    const auto found = reinterpret_cast<Put>(reinterpret_cast<uintptr_t>(method->function));
    // Each interpreter of the process fills a module from the same table.
    if (Put none = nullptr; !original_put.compare_exchange_strong(none, found)) return;
    method->function = reinterpret_cast<decltype(method->function)>(reinterpret_cast<uintptr_t>(put));
  }
}

int watch_module(Object* module) {
  hook::observe([&] { replace_put(module); });
  return 0;
}

Object* init() {
  Object* result = original_init.load()();
  if (result) hook::observe([&] { when_filled(result, watch_module); });
  return result;
}

}  // namespace

void watch_built_in_queues() {
  struct BuiltIn {
    const char* name;
    void* init;
  };
  auto* const* table = static_cast<BuiltIn**>(hook::find_anywhere("PyImport_Inittab"));
  for (BuiltIn* module = table ? *table : nullptr; module && module->name; ++module) {
    if (std::string_view(module->name) == "_queue") module->init = stand_in_for_queue_init(module->init);
  }
}

void* stand_in_for_queue_init(void* original) noexcept {
  if (!original || !known_interpreter()) return original;
  Init known = nullptr;
  original_init.compare_exchange_strong(known, reinterpret_cast<Init>(original));
  return original_init == reinterpret_cast<Init>(original) ? reinterpret_cast<void*>(init) : original;
}

std::optional<StackId> with_submitter(StackTable& table, const Stack& stack) {
  if (!stack.id || !stack.work_item || table.crowded()) return stack.id;
  const uint64_t entry = place_of(stack.work_item) ^ check_of(stack.work_item);
  if (entry == 0 || entry >> 32) return stack.id;
  return table.join(*stack.id, kWorkerFrames, static_cast<StackId>(entry));
}

}  // namespace tenure::runtimes::python
