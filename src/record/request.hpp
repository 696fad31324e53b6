// The command asks a process for a walk by leaving a file beside its recording. So whoever may ask has the rights of
// the process's own user, and nothing listens on any socket.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenure::record {

inline constexpr std::string_view kRequestSuffix = ".ask";
inline constexpr size_t kMaxRequestSize = 1 << 20;

// Series that are judged together, by their index in the recording.
struct Suspect {
  enum class Kind : uint8_t {
    kObjects = 0,
    kModels = 1,         // each object is a copy
    kWeights = 2,        // of interest only if their contents show that they are several copies of one model
    kCollectedHeap = 3,  // the figure of its survivors. The answer is what a full collection leaves
    kEarlierBlocks = 4,  // the figure of the attach. The answer is about all of malloc's blocks, sampled or not
  };

  Kind kind = Kind::kObjects;
  std::vector<uint32_t> series;

  bool operator==(const Suspect&) const = default;
};

struct Request {
  uint64_t ticket = 0;       // a new one starts a walk; zero does not
  bool is_standing = false;  // it also says what to look for when the program ends
  bool wants_keys = false;
  std::vector<std::string> own;  // the user's packages and namespaces, whose variables tell most
  std::vector<Suspect> suspects;
};

std::string encode(const Request& request);
// Nothing if it is malformed.
std::optional<Request> decode_request(std::string_view bytes);

// Replaces the last one in a single step. False, with errno set, on failure.
bool leave_request(const std::string& recording_file, const Request& request);

}  // namespace tenure::record
