// For the hooks of an engine that is built on ggml.
#pragma once

#include <cstdint>

#include "record/containment.hpp"

namespace tenure::engines::ggml {

// One call into such an engine. The blocks that ggml takes from the pool meanwhile count as `blocks`, and so do later
// ones that no call explains.
class Call {
 public:
  explicit Call(const record::Type& blocks);
  Call(const Call&) = delete;
  ~Call();

  // What ggml has allocated on this thread since the call began, less what it has freed.
  int64_t change() const;
  uint64_t kept_bytes() const { return change() > 0 ? static_cast<uint64_t>(change()) : 0; }

 private:
  const record::Type* const outer_blocks_;
  const int64_t bytes_before_;
};

}  // namespace tenure::engines::ggml
