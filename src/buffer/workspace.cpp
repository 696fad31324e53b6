#include "buffer/workspace.hpp"

#include <mutex>

#include "base/text.hpp"
#include "buffer/copies.hpp"
#include "buffer/keep_alive.hpp"
#include "buffer/pending.hpp"
#include "buffer/pooled.hpp"
#include "buffer/storage.hpp"
#include "buffer/streams.hpp"
#include "lifetime/incidents.hpp"
#include "pool/pools.hpp"

namespace tenure::buffer {
namespace {

// A growing workspace shrinks when this many cycles in a row have needed under half of it.
constexpr uint64_t kShrinkCycles = 32;
// How often it asks again for a block that was refused. Asking may cost a garbage collection.
constexpr uint64_t kRetryCycles = 1024;

constinit std::atomic<uint64_t> block_bytes[lifetime::kSpaceCount] = {};

// What a workspace and its buffers know of a block, whose object may go before or after them.
struct Block {
  Handle object = Handle::kNull;
  Address address = 0;
  uint64_t bytes = 0;
  std::atomic<uint64_t> pieces{0};
};

class BlockMemory final : public lifetime::Payload {
 public:
  BlockMemory(Space space, std::shared_ptr<Block> block, QueuePtr home)
      : space_(space), block_(std::move(block)), home_(std::move(home)) {}

  void* acquire() override {
    block_->address = take_block(space_, block_->bytes, 0, 0, stream_of(home_.get()));
    if (block_->address) block_bytes[index_of(space_)] += rounded();
    return backend::to_pointer(block_->address);
  }
  void destroy() override {
    block_bytes[index_of(space_)] -= rounded();
    give_block(space_, block_->address, stream_of(home_.get()));
  }

 private:
  uint64_t rounded() const { return pool::pool_for(to_backend(space_)).rounded(block_->bytes); }

  Space space_;
  std::shared_ptr<Block> block_;
  QueuePtr home_;
};

class Piece final : public Storage {
 public:
  Piece(Spec spec, Address address, const Mark& ready, std::shared_ptr<Block> block)
      : Storage(std::move(spec), address, ready), block_(std::move(block)) {
    ++block_->pieces;
  }
  ~Piece() override { --block_->pieces; }

 private:
  std::shared_ptr<Block> block_;
};

// The scope's keeper. The block is a part of it, so both outlast a reset.
class Workspace final : public lifetime::Payload {
 public:
  Workspace(const WorkspaceSpec& spec, QueuePtr home)
      : space_(spec.space),
        overflow_(spec.overflow),
        least_(spec.bytes),
        learning_cycles_(std::max<uint64_t>(spec.learning_cycles, spec.bytes == 0)),
        unit_(pool::pool_for(to_backend(spec.space)).traits().alignment),
        site_(spec.site),
        home_(std::move(home)),
        size_(spec.bytes) {
    ++workspace_counts[index_of(space_)];
  }
  ~Workspace() override { --workspace_counts[index_of(space_)]; }

  Space space() const { return space_; }
  const QueuePtr& home() const { return home_; }

  void check_home() const {
    if (home_ && home_->stream().device->usable()) home_->refuse_if_captured();
  }

  // Outside the lock, since making room can run the host's destructors and callbacks.
  void add_block(Handle self, uint64_t bytes) {
    auto block = std::make_shared<Block>();
    block->bytes = bytes;
    block->object = lifetime::create(
        {.owner = self, .bytes = bytes, .space = space_, .site = site_, .type = "workspace block", .acquires = true},
        std::make_unique<BlockMemory>(space_, block, home_));
    try {
      Mark ready = home_ && on_device(space_) ? home_->mark() : nullptr;
      const std::lock_guard lock(lock_);
      if (!block_ && size_ == bytes) {
        block_ = std::move(block);
        ready_ = std::move(ready);
        used_ = 0;
        return;
      }
    } catch (...) {
      lifetime::close(block->object);
      throw;
    }
    lifetime::close(block->object);
  }

  Handle allocate(Handle self, ObjectSpec spec, uint64_t alignment) {
    const uint64_t bytes = std::exchange(spec.bytes, 0);
    alignment = std::max(alignment, unit_);
    if (on_device(space_)) device_of(space_).check_usable();
    check_home();
    for (;;) {
      std::unique_lock lock(lock_);
      if (!block_ && size_) {
        const uint64_t wanted = size_;
        lock.unlock();
        add_block_or_give_up(self, wanted);
        continue;
      }
      const uint64_t taken = backend::round_up(std::max<uint64_t>(bytes, 1), unit_);
      const uint64_t offset = block_ ? backend::round_up(block_->address + used_, alignment) - block_->address : 0;
      if (!block_ || offset + bytes > block_->bytes) {
        if (overflow_ == TENURE_FAIL && !learning()) refuse(lock, self, bytes, spec.site);
        spilled_ += bytes;
        needed_ += taken + alignment - unit_;
        return Handle::kNull;
      }
      auto piece =
          std::make_unique<Piece>(Storage::Spec{.space = space_, .bytes = bytes, .home = home_, .borrowed = true},
                                  block_->address + offset, ready_, block_);
      used_ = offset + taken;
      // Another block may need the most padding that there can be.
      needed_ += taken + alignment - unit_;
      spec.base = block_->object;
      lock.unlock();
      try {
        return lifetime::create(spec, std::move(piece));
      } catch (const lifetime::Failure& failure) {
        // A reset on another thread may have given the block up.
        if (failure.status != TENURE_CLOSED || lifetime::state_of(spec.base) == TENURE_STATE_OPEN) throw;
        lock.lock();
        if (block_ && block_->object == spec.base) block_.reset();
      }
    }
  }

  // A spill that found no memory says nothing about what later cycles need.
  void forget_spill(uint64_t bytes) {
    const std::lock_guard lock(lock_);
    spilled_ -= std::min(spilled_, bytes);
    needed_ -= std::min(needed_, bytes);
  }

  // After the members are closed. False if a buffer of the block lives on.
  bool begin_cycle() {
    std::unique_lock lock(lock_);
    const bool held = block_ && block_->pieces != 0;
    if (block_ && !held && used_ && home_ && home_->stream().device->usable()) ready_ = home_->mark();
    choose_size();
    ++cycles_;
    used_ = spilled_ = needed_ = 0;
    if (!block_ || (!held && block_->bytes == size_)) return true;
    const Handle old = std::exchange(block_, nullptr)->object;
    lock.unlock();
    lifetime::close(old);
    return !held;
  }

  tenure_workspace_info info() {
    const std::lock_guard lock(lock_);
    return {0,        static_cast<tenure_space>(space_), cycles_, size_, std::min(used_, size_),
            spilled_, std::max(peak_, needed_)};
  }

 private:
  bool learning() const { return cycles_ < learning_cycles_; }

  void choose_size() {
    peak_ = std::max(peak_, needed_);
    if (cycles_ % kRetryCycles == kRetryCycles - 1) {
      refused_size_ = lifetime::kMaxObjectBytes;
      size_ = std::max(size_, least_);
    }
    if (overflow_ != TENURE_GROW && !learning()) return;
    if (spilled_ && needed_ < refused_size_) size_ = std::max(size_, needed_);
    const bool light = needed_ < size_ / 2;
    light_cycles_ = light ? light_cycles_ + 1 : 0;
    light_peak_ = light ? std::max(light_peak_, needed_) : 0;
    if (light_cycles_ < kShrinkCycles || learning()) return;
    size_ = std::max(least_, std::exchange(light_peak_, 0));
    light_cycles_ = 0;
  }

  // Spilled buffers are freed one by one, so a cycle can fit a budget that its block does not.
  void add_block_or_give_up(Handle self, uint64_t bytes) {
    try {
      add_block(self, bytes);
    } catch (const lifetime::Failure& failure) {
      const bool no_room = failure.status == TENURE_OVER_BUDGET || failure.status == TENURE_OUT_OF_MEMORY;
      if (!no_room || overflow_ == TENURE_FAIL) throw;
      const std::lock_guard lock(lock_);
      refused_size_ = bytes;
      size_ = bytes > least_ ? least_ : 0;
    }
  }

  [[noreturn]] void refuse(std::unique_lock<Lock>& lock, Handle self, uint64_t bytes, StackId site) const {
    const std::string state =
        strf("{} of its {} are used in this cycle", format_size(std::min(used_, size_)), format_size(size_));
    lock.unlock();
    const lifetime::Entry wanted{
        .role = TENURE_ROLE_WANTED, .space = space_, .site = site, .bytes = bytes, .type = "buffer"};
    lifetime::Report report{strf("out of {} memory: {} wanted in {}, which is set to fail on overflow; {}",
                                 name_of(space_), format_size(bytes), label_of(self), state),
                            {wanted}};
    lifetime::record_refusal(report);
    throw lifetime::Failure(TENURE_OUT_OF_MEMORY, std::move(report));
  }

  const Space space_;
  const uint32_t overflow_;
  const uint64_t least_;
  const uint64_t learning_cycles_;
  const uint64_t unit_;
  const StackId site_;
  const QueuePtr home_;

  Lock lock_;
  std::shared_ptr<Block> block_;  // null until a buffer needs it, so that a reset needs no memory
  Mark ready_;                    // the end of the home stream's earlier work on it
  uint64_t size_;
  uint64_t refused_size_ = lifetime::kMaxObjectBytes;
  uint64_t cycles_ = 0;
  uint64_t used_ = 0;
  uint64_t spilled_ = 0;
  uint64_t needed_ = 0;
  uint64_t peak_ = 0;
  uint64_t light_cycles_ = 0;
  uint64_t light_peak_ = 0;
};

Handle keeper_of_workspace(Handle workspace) {
  const Handle keeper = lifetime::keeper_of(workspace, true);
  if (keeper == Handle::kNull) fail(TENURE_WRONG_KIND, label_of(workspace) + " is not a workspace");
  return keeper;
}

}  // namespace

Handle create_workspace(const WorkspaceSpec& spec) {
  if (spec.overflow > TENURE_FAIL) fail(TENURE_INVALID_ARGUMENT, "a workspace's overflow is GROW, SPILL or FAIL");
  auto payload = std::make_unique<Workspace>(spec, home_queue(spec.stream, spec.space));
  const std::string_view name = spec.name.empty() ? "workspace" : spec.name;
  const Handle scope = lifetime::create_scope(spec.owner, name, spec.site);
  try {
    const Handle keeper = lifetime::create(
        {.owner = scope, .space = spec.space, .site = spec.site, .name = name, .type = "workspace", .keeper = true},
        std::move(payload));
    if (spec.bytes) KeepAlive(keeper).as<Workspace>()->add_block(keeper, spec.bytes);
  } catch (...) {
    lifetime::close(scope);
    throw;
  }
  return scope;
}

tenure_status reset_workspace(Handle workspace) {
  const KeepAlive keeper(keeper_of_workspace(workspace));
  keeper.as<Workspace>()->check_home();
  finish_done_work();
  try {
    lifetime::close_members(workspace);
  } catch (const lifetime::Failure& failure) {
    if (failure.status == TENURE_DESTRUCTOR_FAILED) keeper.as<Workspace>()->begin_cycle();
    throw;
  }
  return keeper.as<Workspace>()->begin_cycle() ? TENURE_RELEASED : TENURE_HELD;
}

tenure_workspace_info inspect_workspace(Handle workspace) {
  return KeepAlive(keeper_of_workspace(workspace)).as<Workspace>()->info();
}

Handle allocate_in_workspace(const ObjectSpec& spec, uint64_t alignment, uint32_t flags, const QueuePtr& queue) {
  if (!any_workspace(spec.space) || spec.bytes > lifetime::kMaxObjectBytes) return Handle::kNull;
  const Handle self = lifetime::keeper_of(spec.owner, false);
  if (self == Handle::kNull) return Handle::kNull;
  const KeepAlive keeper(self);
  auto* workspace = keeper.as<Workspace>();
  if (workspace->space() != spec.space) return Handle::kNull;
  const QueuePtr& home = queue ? queue : workspace->home();
  const Handle piece = workspace->allocate(self, spec, alignment);
  try {
    if (piece == Handle::kNull) return allocate_from_pool(spec, alignment, flags, home);
    if (flags & TENURE_ZEROED) fill(piece, 0, on_device(spec.space) ? home : nullptr, spec.site);
    return piece;
  } catch (...) {
    if (piece == Handle::kNull) workspace->forget_spill(spec.bytes);
    if (piece != Handle::kNull) lifetime::close(piece);
    throw;
  }
}

uint64_t workspace_bytes(Space space) { return block_bytes[index_of(space)]; }

}  // namespace tenure::buffer
