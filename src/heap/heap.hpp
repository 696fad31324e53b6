// Pool blocks for an engine, charged to a scope. All of it is thread-safe.
#pragma once

#include <map>
#include <memory>

#include "buffer/spaces.hpp"
#include "record/recorder.hpp"

namespace tenure::heap {

using lifetime::Handle;
using lifetime::Space;

// Call it once, after the registry has joined the recorder.
void start(record::Recorder& recorder);
// Says where a refused request came from. The agent sets it.
void locate_refusals_with(StackId (*locate)());
// Tells the recording's reader something, once.
void notice(std::string_view text);

// One engine's blocks in one scope. To the scope they are one object for each space, which they hold: closing the scope
// frees none of them. Blocks that are taken after that count against the process scope.
class Heap {
 public:
  // Never destroyed, since an engine may call it at any time. `type` is one of record/adapter_types.hpp.
  static Heap& of(const char* type, Handle scope);

  // Makes the host's object now, so that a scope that cannot have it is refused at once.
  void open();

  // Throws a Failure, after the registry has tried to make room.
  void* allocate(Space space, uint64_t bytes, bool long_lived = false, std::optional<backend::Stream> stream = {});
  // Refuses as `allocate` would if the host's budgets have no room for `bytes`, and takes nothing.
  void admit(uint64_t bytes);

  // Both are false for a block that no heap gave out. `stream` is the one that a device's block was taken on.
  static bool free(void* block, void* stream = nullptr) noexcept;
  static bool record_stream(void* block, void* stream);

  struct Hold;

 private:
  struct Tab {
    Handle object = Handle::kNull;
    std::weak_ptr<Hold> hold;
  };

  Heap(const char* type, Handle scope) : type_(type), scope_(scope) {}
  std::shared_ptr<Hold> hold(Space space);
  Handle make_object(Space space) const;
  template <class Take>
  void charged(Space space, uint64_t bytes, Take take);

  const char* const type_;
  const Handle scope_;
  std::map<Space, Tab> tabs_;
};

}  // namespace tenure::heap
