#pragma once

#include <string>

#include "base/files.hpp"
#include "record/encoder.hpp"
#include "record/relay.hpp"
#include "record/request.hpp"

namespace tenure::record {

// With any that are missing above it. Throws as a Writer does.
void make_folders(const std::string& folder);

// One process's file. Not thread-safe. Every call throws std::runtime_error, naming the file and the cause.
class Writer {
 public:
  // While it is thinned a file stands beside its smaller copy; this keeps the two together under 20 MB.
  static constexpr uint64_t kSizeLimit = 11 * kMiB;

  // Makes a file that did not exist, in a folder that does. `prefix` begins its name.
  Writer(const std::string& folder, const ProcessInfo& process, const StackTable& stacks,
         uint64_t size_limit = kSizeLimit, Relay relay = {}, std::string_view prefix = {});

  // If the file cannot be written, samples are left out until it can, and the gap is noted.
  void append(Duration time, const Snapshot& snapshot);
  // Marks the recording as whole: the process is exiting.
  void finish();

  // Makes the file read-only, by which `tenure run` tells a recording that has failed from one that rests.
  void give_up() const noexcept;

  // What the command has left beside the file, if anything.
  std::optional<Request> read_request() const;
  std::optional<uint32_t> index_of(const SeriesKey& key) const { return encoder_.index_of(key); }
  const std::string& path() const { return path_; }

 private:
  std::optional<Descriptor> act(FileAction action, const std::string& path) const;
  // The file is not kept open: on old kernels the host could close our descriptor and get its number next.
  Descriptor reopen() const;
  void append_bytes(std::string_view bytes);
  bool catch_up();
  void make_room(Duration duration, uint64_t needed);

  Relay relay_;
  std::string path_;
  mutable bool needs_relay_ = false;
  uid_t owner_ = 0;
  uint64_t size_ = 0;
  uint64_t size_limit_;
  Encoder encoder_;
  // Later records build on these, so they come first.
  std::string unwritten_;
  bool is_mid_record_ = false;
  Duration failed_at_{};
  std::string failure_;
};

}  // namespace tenure::record
