// Where something was made. Stacks are stored once and named by a small number.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace tenure {

// The numbers are stored in recordings.
enum class Language : uint8_t { kNative = 0, kJava = 1, kCSharp = 2, kPython = 3 };

// Either source (function, file, line), or an address in a module, which the command turns into source later.
struct Frame {
  Language language = Language::kNative;
  std::string function;
  std::string file;
  uint32_t line = 0;
  std::string module;
  std::string build_id;  // in hex; guards against reading lines from a rebuilt module
  uint64_t address = 0;  // of the call, as linked, before the module's load offset
  std::string source;    // of a Java or C# frame: the jar, folder of classes or assembly that its code came from
  // Whether it is the user's own code, once a report has decided. It is not recorded.
  std::optional<bool> is_own;

  // One recorder may know the source where another does not.
  bool operator==(const Frame& other) const {
    const auto place = [](const Frame& one) {
      return std::tie(one.language, one.function, one.file, one.line, one.module, one.build_id, one.address);
    };
    return place(*this) == place(other);
  }
};

// The function of a frame that stands for no code. Those inside it ran on another thread, for the call outside it.
inline constexpr const char* kHandOver = "(handed over to another thread)";

// A Python frame's folder, or another's package or namespace.
std::string_view home_of(const Frame& frame);

// Shortens a deep stack. After the innermost frames it keeps the first few of each package or folder, so the innermost
// of the user's own is among them, whichever that turns out to be.
void leave_out_repeats(std::vector<Frame>& frames);

enum class FrameId : uint32_t {};
enum class StackId : uint32_t { kUnknown = 0 };

// Thread-safe and append-only. It is bounded: once it is full, every new stack is kUnknown.
class StackTable {
 public:
  static constexpr size_t kMaxDepth = 128;
  static constexpr size_t kMaxBytes = size_t{6} << 20;

  // `key` is the caller's hash of the raw stack, so that a known one costs a look-up and no naming.
  std::optional<StackId> find(uint64_t key) const;
  // Frames come innermost first.
  StackId add(uint64_t key, std::span<const Frame> frames);
  // For a stack that already has names, such as one frame from a binding.
  StackId add(std::span<const Frame> frames);

  // The first `inner_depth` frames of one stack, then all of another.
  StackId join(StackId inner, size_t inner_depth, StackId outer);
  // The last third of the table is best left to stacks that are exact, not sampled.
  bool crowded() const { return bytes_ >= kMaxBytes / 3 * 2; }

  std::vector<FrameId> frames_of(StackId stack) const;
  Frame frame(FrameId id) const;
  bool overflowed() const;

  // Held across fork, so that the child's copy is whole.
  std::mutex& mutex() const { return mutex_; }

 private:
  struct PackedFrame {
    uint64_t address;
    uint32_t function, file, module, build_id, source, line;
    Language language;
  };

  uint32_t intern(const std::string& text);
  FrameId intern(const Frame& frame);
  StackId store(uint64_t key, std::vector<FrameId> frames);

  mutable std::mutex mutex_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, uint32_t> text_ids_;
  std::deque<PackedFrame> frames_;
  std::unordered_map<uint64_t, FrameId> frame_ids_;
  std::deque<std::vector<FrameId>> stacks_{1};
  std::unordered_map<uint64_t, StackId> stack_ids_;
  std::atomic<size_t> bytes_ = 0;
};

// Folds a word into a running hash.
inline uint64_t mix(uint64_t hash, uint64_t word) {
  const __uint128_t product = static_cast<__uint128_t>(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

}  // namespace tenure
