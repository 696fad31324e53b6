// A process that drops root, or changes its view of the files, can no longer open its recording. It then asks
// `tenure run` to, over a Unix socket with no file. So the folder stays private, and the host has no descriptor of
// ours.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/proc.hpp"

namespace tenure::record {

// What a writer does in its folder. A file's copy has the same name with kCopySuffix.
enum class FileAction : uint8_t { kCreate, kOpen, kRemove, kReplaceWithCopy, kRead };
inline constexpr std::string_view kCopySuffix = ".thinning";

// Nothing, with errno set, on failure. Removing and replacing give no descriptor.
std::optional<Descriptor> act_on_file(FileAction action, const std::string& path);

// One datagram each way. The answer to a file's request may carry a descriptor.
struct RelayRequest {
  static constexpr size_t kMostRanges = 128;

  char secret[32];
  uint8_t is_for_residency;
  FileAction action;
  char name[64];
  uint32_t range_count;
  proc::Range ranges[kMostRanges];
};

struct RelayAnswer {
  int32_t error;
  uint64_t resident_bytes[RelayRequest::kMostRanges];
};

class Relay {
 public:
  // kRelayVariable holds the socket's name, the secret and the folder, in that order.
  static constexpr size_t kNameLength = 32;

  Relay() = default;
  // It is absent unless the variable is about that folder.
  Relay(std::string_view variable, std::string_view folder);
  explicit operator bool() const { return !name_.empty(); }

  std::optional<Descriptor> act_on_file(FileAction action, std::string_view name) const;
  // A process that has changed its user may not read its own page map.
  std::optional<std::vector<uint64_t>> resident_bytes(std::span<const proc::Range> ranges) const;

 private:
  std::optional<Descriptor> ask(RelayRequest& request, RelayAnswer& answer) const;

  std::string name_;
  std::string secret_;
};

}  // namespace tenure::record
