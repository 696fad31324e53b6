// For the hooks of an engine that is built on ggml.
#pragma once

#include <cstdint>

#include "record/containment.hpp"

namespace tenure::engines::ggml {

// What ggml gets when the pool refuses a block.
enum class OnRefusal {
  kNull,
  kOwnMemory,  // for an engine that would crash on null. Its hook then undoes the call, where it can
};

// One call into such an engine. The blocks that ggml takes from the pool meanwhile count as `blocks`, and so do later
// ones that no call explains.
class Call {
 public:
  explicit Call(const record::Type& blocks, OnRefusal on_refusal = OnRefusal::kNull);
  Call(const Call&) = delete;
  ~Call();

  // Whether the engine itself makes this call, inside another.
  bool is_nested() const { return outer_ != nullptr; }
  bool was_refused() const { return refused_; }

  // What ggml has allocated on this thread since the call began, less what it has freed.
  int64_t change() const;
  uint64_t kept_bytes() const { return change() > 0 ? static_cast<uint64_t>(change()) : 0; }

  // For ggml's own hook.
  static void* allocate(void* (*original)(size_t), size_t bytes, const void* caller);

 private:
  const record::Type& blocks_;
  const OnRefusal on_refusal_;
  Call* const outer_;
  const int64_t bytes_before_;
  bool refused_ = false;
};

}  // namespace tenure::engines::ggml
