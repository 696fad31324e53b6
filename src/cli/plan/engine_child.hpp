// An engine in a process of its own, so that its crash, its hang or its hunger ends only that.
#pragma once

#include <sys/types.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"

namespace tenure::cli {

// The command runs itself with this word.
inline constexpr std::string_view kEngineChildWord = "--engine-child";

// A reply starts with "ok", "error" or "limit".
using Message = std::vector<std::string>;

bool send_message(int socket, const Message& message);

// Nothing at the end of the stream or of the time, or if it is no message.
std::optional<Message> receive_message(int socket, std::optional<Clock::time_point> deadline);

// The message completes "the engine ...".
struct EngineFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// How it starts when a model was loaded, and its inputs were refused.
inline constexpr std::string_view kRunFailure = "could not run the model";

struct EngineOutOfTime : EngineFailure {
  using EngineFailure::EngineFailure;
};

struct EngineOverLimit : EngineFailure {
  explicit EngineOverLimit(uint64_t bytes);
  uint64_t resident;
};

// The most that a child may hold without endangering the machine.
uint64_t safe_engine_limit();

class EngineChild {
 public:
  // It is stopped once it holds more than `limit`. A pooled one runs under `tenure run --pool`.
  EngineChild(const std::string& library, uint64_t limit, bool pooled = false);
  EngineChild(const EngineChild&) = delete;
  EngineChild& operator=(const EngineChild&) = delete;
  ~EngineChild();

  // The reply, without its "ok". Throws EngineFailure.
  Message ask(const Message& request, Duration patience);

 private:
  int stop();

  Descriptor socket_;
  Descriptor printed_;
  std::string recording_;
  pid_t pid_ = 0;
};

}  // namespace tenure::cli
