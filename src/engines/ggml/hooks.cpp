#include "engines/ggml/hooks.hpp"

#include <utility>

#include "base/modules.hpp"
#include "engines/driver_calls.hpp"
#include "engines/ggml/descriptor.hpp"
#include "engines/ggml/models.hpp"
#include "engines/ggml/pooling.hpp"
#include "engines/hooking.hpp"

namespace tenure::engines::ggml {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local int64_t thread_bytes = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local Call* innermost = nullptr;
// Counts the buffers that this thread has been given or denied.
[[gnu::tls_model("initial-exec")]] constinit thread_local unsigned buffers_settled = 0;
constinit std::atomic<const Type*> latest_blocks = &kPoolBlocks;

void* allocate(void* (*original)(size_t), size_t bytes, hook::Caller caller) {
  void* block = pools() ? Call::allocate(original, bytes, caller.return_address) : original(bytes);
  if (block) thread_bytes += static_cast<int64_t>(bytes);
  return block;
}

void release(void (*original)(void*, size_t), void* block, size_t bytes) {
  if (block) thread_bytes -= static_cast<int64_t>(bytes);
  pools() ? pools()->of_ggml->free(original, block, bytes) : original(block, bytes);
}

// While one exists, ggml is placing a context's tensors, in one buffer or several.
struct Placing {
  Placing() : outer(std::exchange(current, this)) {}
  Placing(const Placing&) = delete;
  ~Placing() { current = outer; }

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local Placing* current = nullptr;

  Placing* const outer;
  uint64_t asked = 0;
  std::optional<Shortage> shortage;
};

// The graph allocator is ggml's only other caller.
Role role_for(Library library, hook::Caller caller) {
  if (Placing::current) return Call::role_of_tensors();
  return module_name_at(caller.return_address) == module_name_at(library.neighbour) ? Role::kCompute : Role::kOutputs;
}

void* make_buffer(void* (*original)(void*, size_t), void* type, size_t bytes, hook::Caller caller) {
  const Library library{reinterpret_cast<const void*>(original)};
  std::string named_space;
  if (bytes) observe([&] { named_space = space_of(library, type); });
  if (named_space.empty()) return original(type, bytes);
  const DriverCalls calls(named_space == "pinned");
  const unsigned settled_before = buffers_settled;
  void* buffer = original(type, bytes);
  // It was passed on to another type, as a pinned one is when the driver has no more.
  if (buffers_settled != settled_before) return buffer;
  ++buffers_settled;
  observe([&] {
    const std::string& space = calls.space().empty() ? named_space : calls.space();
    const Role role = role_for(library, caller);
    const void* owner = Call::owner_of_new_buffer();
    if (Placing::current) Placing::current->asked += bytes;
    // On the host, malloc's hooks see one that has no owner.
    if (!owner && space == "host") return;
    if (buffer) return buffer_made(buffer, {space, role, bytes, owner});
    Shortage shortage{library, type, space, role, sizes_of(owner)};
    shortage.tried[{space, role}] += bytes;
    if (Placing::current) {
      Placing::current->shortage = std::move(shortage);
    } else {
      Call::fall_short(std::move(shortage));
    }
  });
  return buffer;
}

void* place_tensors(void* (*original)(void*, void*), void* context, void* type) {
  Placing placing;
  void* buffer = original(context, type);
  if (buffer || !placing.shortage) return buffer;
  observe([&] {
    placing.shortage->measure_tensors(context, placing.asked);
    Call::fall_short(std::move(*placing.shortage));
  });
  return nullptr;
}

void* wrap_mapping(void* (*original)(void*, void*, size_t, size_t), void* device, void* start, size_t bytes,
                   size_t largest_tensor) {
  void* buffer = original(device, start, bytes, largest_tensor);
  observe([&] {
    if (const void* owner = buffer ? Call::owner_of_new_buffer() : nullptr)
      buffer_made(buffer, {"host", Role::kWeights, bytes, owner});
  });
  return buffer;
}

void* join_buffers(void* (*original)(void**, size_t), void** pieces, size_t count) {
  void* whole = original(pieces, count);
  if (whole) observe([&] { buffers_joined(whole, {pieces, count}); });
  return whole;
}

void free_buffer(void (*original)(void*), void* buffer) {
  if (buffer) observe([&] { buffer_freed(buffer); });
  original(buffer);
}

}  // namespace

Call::Call(const Type& blocks, Purpose purpose, OnRefusal on_refusal)
    : blocks_(blocks),
      purpose_(purpose),
      on_refusal_(on_refusal),
      outer_(std::exchange(innermost, this)),
      bytes_before_(thread_bytes) {
  if (latest_blocks.load(std::memory_order_relaxed) != &blocks) latest_blocks = &blocks;
}

Call::~Call() {
  innermost = outer_;
  if (outer_) outer_->refused_ |= refused_;
  if (has_buffers_) observe([&] { hand_over_buffers(this, owner_of_new_buffer()); });
}

const void* Call::current_owner(const void* otherwise) {
  return innermost && innermost->purpose_.owner ? innermost->purpose_.owner : otherwise;
}

Role Call::role_of_tensors() { return innermost ? innermost->purpose_.of_tensors : Role::kWeights; }

const void* Call::owner_of_new_buffer() {
  if (!innermost) return nullptr;
  if (innermost->purpose_.owner) return innermost->purpose_.owner;
  innermost->has_buffers_ = true;
  return innermost;
}

void Call::fall_short(Shortage shortage) {
  // The pool has reported that itself.
  if (innermost && innermost->refused_ && shortage.space == "host") return;
  // What an object had before stays, and is among the holders.
  if (innermost && innermost->purpose_.owner)
    std::erase_if(shortage.tried,
                  [&](const auto& size) { return size.first != std::pair(shortage.space, shortage.role); });
  if (innermost && innermost->purpose_.reports_shortage) {
    innermost->shortage_ = std::move(shortage);
  } else {
    report(shortage, kBuffer);
  }
}

int64_t Call::change() const { return thread_bytes - bytes_before_; }

void* Call::allocate(void* (*original)(size_t), size_t bytes, const void* caller) {
  Call* call = innermost;
  void* block = pools()->of_ggml->allocate(original, bytes, caller, call ? call->blocks_ : *latest_blocks);
  if (block || !bytes || !call) return block;
  call->refused_ = true;
  return call->on_refusal_ == OnRefusal::kOwnMemory ? original(bytes) : nullptr;
}

TENURE_DEFINE_ENTRIES(TENURE_GGML_ENTRIES, 0)

}  // namespace tenure::engines::ggml
