#include "runtimes/dotnet/known_stacks.hpp"

#include <algorithm>

namespace tenure::runtimes::dotnet {
namespace {

constexpr size_t kMostWords = 2048;
// Other code may take the addresses of an assembly that was unloaded.
constexpr std::chrono::milliseconds kTrustedFor(250);

bool could_be_code(uintptr_t word, std::span<const uintptr_t> stack) {
  const bool is_address = word >> 16 != 0 && word >> 56 == 0;
  return is_address && word - reinterpret_cast<uintptr_t>(stack.data()) >= stack.size_bytes();
}

}  // namespace

[[gnu::no_sanitize("address", "thread")]] bool KnownStacks::Known::matches(std::span<const uintptr_t> stack) const {
  return size == stack.size() && std::ranges::all_of(words, [&](Word word) { return stack[word.at] == word.value; });
}

std::optional<StackId> KnownStacks::find(std::span<const uintptr_t> stack) {
  const Clock::time_point now = Clock::now();
  Set& set = set_of(stack);
  const std::lock_guard lock(set.mutex);
  for (const Known& known : set.stacks) {
    if (now - known.confirmed < kTrustedFor && known.matches(stack)) return known.walked.id;
  }
  return std::nullopt;
}

void KnownStacks::remember(std::span<const uintptr_t> stack, Walked walked) {
  Set& set = set_of(stack);
  const std::lock_guard lock(set.mutex);
  for (Known& known : set.stacks) {
    if (known.size != stack.size() || known.walked != walked || known.words.front().value != stack.front()) continue;
    std::erase_if(known.words, [&](Word word) { return stack[word.at] != word.value; });
    known.confirmed = Clock::now();
    return;
  }
  std::vector<Word> words{{0, stack.front()}};
  for (size_t at = 1; at < stack.size(); ++at) {
    if (could_be_code(stack[at], stack)) words.push_back({at, stack[at]});
    if (words.size() > kMostWords) return;
  }
  *std::ranges::min_element(set.stacks, {}, &Known::confirmed) = {stack.size(), walked, Clock::now(), std::move(words)};
}

}  // namespace tenure::runtimes::dotnet
