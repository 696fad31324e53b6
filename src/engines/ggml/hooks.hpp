// For the hooks of an engine that is built on ggml.
#pragma once

#include <cstdint>

#include "engines/ggml/shortage.hpp"

namespace tenure::engines::ggml {

// What ggml gets when the pool refuses a block.
enum class OnRefusal {
  kNull,
  kOwnMemory,  // for an engine that would crash on null. Its hook then undoes the call, where it can
};

// What the buffers are for that ggml takes during a call.
struct Purpose {
  Role of_tensors = Role::kCache;  // for those that are not a graph's
  const void* owner = nullptr;     // null while the call is making it
  bool reports_shortage = false;   // the engine may recover, so its hook says whether it did not
};

// One call into such an engine. The blocks that ggml takes from the pool meanwhile count as `blocks`, and so do later
// ones that no call explains.
class Call {
 public:
  explicit Call(const record::Type& blocks, Purpose purpose, OnRefusal on_refusal = OnRefusal::kNull);
  Call(const Call&) = delete;
  ~Call();

  // Whether the engine itself makes this call, inside another.
  bool is_nested() const { return outer_ != nullptr; }
  bool was_refused() const { return refused_; }

  // What ggml has allocated on this thread since the call began, less what it has freed.
  int64_t change() const;
  uint64_t kept_bytes() const { return change() > 0 ? static_cast<uint64_t>(change()) : 0; }

  // The owner of the call that is running, if it has one, and else `otherwise`.
  static const void* current_owner(const void* otherwise);
  // The last buffer that ggml did not get.
  const std::optional<Shortage>& shortage() const { return shortage_; }

  // The rest is for ggml's own hooks, and all but the first for use inside `observe`.
  static void* allocate(void* (*original)(size_t), size_t bytes, const void* caller);
  static Role role_of_tensors();
  // Null outside a call.
  static const void* owner_of_new_buffer();
  static void fall_short(Shortage shortage);

 private:
  const record::Type& blocks_;
  const Purpose purpose_;
  const OnRefusal on_refusal_;
  Call* const outer_;
  const int64_t bytes_before_;
  bool refused_ = false;
  bool has_buffers_ = false;
  std::optional<Shortage> shortage_;
};

}  // namespace tenure::engines::ggml
