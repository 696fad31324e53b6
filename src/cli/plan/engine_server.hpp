// The child's side of EngineChild.
#pragma once

#include "cli/plan/engine_child.hpp"

namespace tenure::cli {

// Answers requests on standard input until that is closed. Returns the exit status.
int serve_as_engine_child();

// A request's fields, in order.
class Request {
 public:
  explicit Request(Message fields) : fields_(std::move(fields)) {}

  const std::string& text() { return fields_.at(next_++); }
  uint64_t number() { return std::stoull(text()); }

 private:
  Message fields_;
  size_t next_ = 0;
};

// Each gets the loaded library, and throws EngineFailure.
Message answer_for_llama(void* library, const std::string& path, Request& request);
Message answer_for_onnxruntime(void* library, Request& request);

}  // namespace tenure::cli
