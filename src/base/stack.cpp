#include "base/stack.hpp"

#include <algorithm>

namespace tenure {
namespace {

constexpr size_t kMaxTextLength = 1024;
constexpr size_t kEntryOverhead = 88;  // a container slot, a hash node and malloc's own headers

uint64_t hash_of(const Frame& frame) {
  uint64_t hash = mix(mix(frame.address, frame.line), static_cast<uint64_t>(frame.language));
  for (const std::string* text : {&frame.function, &frame.file, &frame.module, &frame.build_id, &frame.source}) {
    hash = mix(hash, std::hash<std::string>{}(*text));
  }
  return hash;
}

}  // namespace

std::string_view home_of(const Frame& frame) {
  const std::string_view function = frame.function;
  if (frame.language == Language::kPython) return std::string_view(frame.file).substr(0, frame.file.rfind('/'));
  const std::string_view type = function.substr(0, function.rfind('.'));
  return type.find('.') == std::string_view::npos ? "" : type.substr(0, type.rfind('.'));
}

void leave_out_repeats(std::vector<Frame>& frames) {
  constexpr size_t kKeptWhole = 32;
  constexpr int kKeptOfEachHome = 3;
  if (frames.size() <= kKeptWhole) return;
  std::unordered_map<std::string_view, int> seen;
  std::vector<Frame> kept(frames.begin(), frames.begin() + kKeptWhole);
  for (const Frame& frame : std::span(frames).subspan(kKeptWhole)) {
    if (++seen[home_of(frame)] <= kKeptOfEachHome) kept.push_back(frame);
  }
  frames = std::move(kept);
}

std::optional<StackId> StackTable::find(uint64_t key) const {
  const std::lock_guard lock(mutex_);
  if (const auto known = stack_ids_.find(key); known != stack_ids_.end()) return known->second;
  if (bytes_ >= kMaxBytes) return StackId::kUnknown;
  return std::nullopt;
}

StackId StackTable::add(uint64_t key, std::span<const Frame> frames) {
  const std::lock_guard lock(mutex_);
  if (const auto known = stack_ids_.find(key); known != stack_ids_.end()) return known->second;
  if (bytes_ >= kMaxBytes || frames.empty()) return StackId::kUnknown;
  std::vector<FrameId> ids(std::min(frames.size(), kMaxDepth));
  for (size_t at = 0; at < ids.size(); ++at) ids[at] = intern(frames[at]);
  return store(key, std::move(ids));
}

StackId StackTable::join(StackId inner, size_t inner_depth, StackId outer) {
  const uint64_t key = mix(mix(inner_depth, static_cast<uint64_t>(inner)), static_cast<uint64_t>(outer));
  const std::lock_guard lock(mutex_);
  if (const auto known = stack_ids_.find(key); known != stack_ids_.end()) return known->second;
  if (crowded()) return outer;
  std::vector<FrameId> ids = stacks_[static_cast<size_t>(inner)];
  ids.resize(std::min(ids.size(), inner_depth));
  std::ranges::copy(stacks_[static_cast<size_t>(outer)], std::back_inserter(ids));
  ids.resize(std::min(ids.size(), kMaxDepth));
  return store(key, std::move(ids));
}

StackId StackTable::store(uint64_t key, std::vector<FrameId> frames) {
  bytes_ += kEntryOverhead + frames.capacity() * sizeof(FrameId);
  const auto id = static_cast<StackId>(stacks_.size());
  stacks_.push_back(std::move(frames));
  stack_ids_.emplace(key, id);
  return id;
}

StackId StackTable::add(std::span<const Frame> frames) {
  uint64_t key = 0;
  for (const Frame& each : frames) key = mix(key, hash_of(each));
  return add(key, frames);
}

std::vector<FrameId> StackTable::frames_of(StackId stack) const {
  const std::lock_guard lock(mutex_);
  return stacks_.at(static_cast<size_t>(stack));
}

Frame StackTable::frame(FrameId id) const {
  const std::lock_guard lock(mutex_);
  const PackedFrame& packed = frames_.at(static_cast<size_t>(id));
  return {packed.language,       texts_[packed.function], texts_[packed.file], packed.line,
          texts_[packed.module], texts_[packed.build_id], packed.address,      texts_[packed.source]};
}

bool StackTable::overflowed() const {
  const std::lock_guard lock(mutex_);
  return bytes_ >= kMaxBytes;
}

uint32_t StackTable::intern(const std::string& text) {
  const std::string_view kept = std::string_view(text).substr(0, kMaxTextLength);
  if (const auto known = text_ids_.find(kept); known != text_ids_.end()) return known->second;
  const auto id = static_cast<uint32_t>(texts_.size());
  text_ids_.emplace(texts_.emplace_back(kept), id);
  bytes_ += kEntryOverhead + kept.size();
  return id;
}

FrameId StackTable::intern(const Frame& frame) {
  const uint64_t key = hash_of(frame);
  if (const auto known = frame_ids_.find(key); known != frame_ids_.end()) return known->second;
  const auto id = static_cast<FrameId>(frames_.size());
  frames_.push_back({frame.address, intern(frame.function), intern(frame.file), intern(frame.module),
                     intern(frame.build_id), intern(frame.source), frame.line, frame.language});
  frame_ids_.emplace(key, id);
  bytes_ += kEntryOverhead;
  return id;
}

}  // namespace tenure
