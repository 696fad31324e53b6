#include "runtimes/dotnet/places.hpp"

#include <algorithm>

#include <unistd.h>
#include "runtimes/dotnet/pdb.hpp"

namespace tenure::runtimes::dotnet {
namespace {

constexpr size_t kMostPdbBytes = size_t{8} << 20;
constexpr size_t kMostRemembered = 8192;
constexpr size_t kMostCompared = 1024;

bool lacks_only_some(std::span<const uint64_t> shorter, std::span<const uint64_t> longer) {
  size_t matched = 0;
  for (const uint64_t frame : longer) {
    if (matched < shorter.size() && shorter[matched] == frame) ++matched;
  }
  return shorter.size() < longer.size() && matched == shorter.size();
}

}  // namespace

std::shared_ptr<const std::string> Places::pdb_of(const Call& call) {
  std::unique_lock lock(mutex_);
  if (const auto known = pdbs_.find(call.version); known != pdbs_.end()) return known->second;
  lock.unlock();
  auto pdb = std::make_shared<const std::string>(*call.assembly ? read_pdb_of(call.assembly) : "");
  lock.lock();
  if (pdb_bytes_ + pdb->size() > kMostPdbBytes || pdbs_.size() == kMostRemembered) {
    pdbs_.clear();
    pdb_bytes_ = 0;
  }
  pdb_bytes_ += pdb->size();
  return pdbs_[call.version] = pdb;
}

Frame Places::frame_at(const Call& call) {
  const uint64_t key = mix(mix(call.version, call.method_token), static_cast<uint64_t>(call.il_offset));
  std::unique_lock lock(mutex_);
  if (const auto known = frames_.find(key); known != frames_.end()) return known->second;
  lock.unlock();
  const std::optional<SourceLine> found =
      call.il_offset < 0 ? std::nullopt
                         : line_in(*pdb_of(call), call.method_token, static_cast<uint32_t>(call.il_offset));
  const auto [file, line] = found.value_or(SourceLine{});
  lock.lock();
  if (frames_.size() == kMostRemembered) frames_.clear();
  return frames_[key] = {.language = Language::kCSharp,
                         .function = call.function,
                         .file = file,
                         .line = line,
                         .source = *call.assembly && access(call.assembly, F_OK) == 0 ? call.assembly : ""};
}

StackId Places::add(StackTable& table, std::span<const Frame> frames) {
  Seen stack;
  uint64_t key = 0;
  for (const Frame& frame : frames) {
    const uint64_t hash = mix(std::hash<std::string>{}(frame.function), frame.line);
    key = mix(key, hash);
    stack.frames.push_back(hash);
    if (frame.line) stack.with_lines.push_back(hash);
  }
  const std::lock_guard lock(mutex_);
  if (const auto known = stacks_.find(key); known != stacks_.end()) return known->second;
  // Without a line, two calls in a method look alike, so such frames count only where there are no others. That is so
  // when the JIT has inlined the user's delegate into the thread pool.
  const auto is_fuller = [&](const Seen& seen) {
    if (stack.with_lines.empty()) return !seen.with_lines.empty() && lacks_only_some(stack.frames, seen.frames);
    // One line may make several calls, and only the same call can have been inlined.
    const auto is_there = [&](uint64_t frame) { return std::ranges::count(seen.frames, frame) > 0; };
    return lacks_only_some(stack.with_lines, seen.with_lines) && seen.with_lines.back() == stack.with_lines.back() &&
           std::all_of(stack.frames.begin(), std::ranges::find(stack.frames, stack.with_lines.front()), is_there);
  };
  const Seen* fuller = nullptr;
  bool is_clear = true;
  for (const Seen& seen : seen_) {
    if (!is_clear || !is_fuller(seen)) continue;
    is_clear = !fuller || fuller->with_lines == seen.with_lines;
    fuller = &seen;
  }
  const StackId id = stack.id = fuller && is_clear ? fuller->id : table.add(frames);
  if (stacks_.size() < kMostRemembered) stacks_[key] = id;
  // The runtime calls a class's initializer, and never inlines it.
  const bool initializes =
      std::ranges::any_of(frames, [](const Frame& one) { return one.function.ends_with("..cctor"); });
  if (!fuller && !initializes && seen_.size() < kMostCompared) seen_.push_back(std::move(stack));
  return id;
}

}  // namespace tenure::runtimes::dotnet
