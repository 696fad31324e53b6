#include "hook/misuse.hpp"

#include "base/native_stack.hpp"
#include "hook/barrier.hpp"
#include "hook/symbols.hpp"

namespace tenure::hook {
namespace {

constinit std::atomic<StackId (*)()> stack_source = nullptr;

}  // namespace

void locate_misuse_with(StackId (*capture)()) { stack_source = capture; }

StackId place_of_call() {
  const auto capture = stack_source.load();
  return capture ? capture() : capture_native_stack(recorder()->stacks(), unload_generation());
}

void report_misuse(const char* kind, const char* detail, const Release& earlier, const char* released_role) noexcept {
  observe([&] {
    std::vector<record::Party> parties{{.role = released_role, .stack = earlier.released_at},
                                       {.role = "made", .stack = earlier.made_at}};
    std::erase_if(parties, [](const record::Party& party) { return party.stack == StackId::kUnknown; });
    report_incident(
        {.kind = kind, .type = earlier.type->name, .detail = detail, .stack = place_of_call(), .parties = parties});
  });
}

}  // namespace tenure::hook
