// Notices misuse of engine objects. Under `tenure run --guard` it also makes that harmless.
#pragma once

#include <functional>
#include <vector>

#include "record/snapshot.hpp"

namespace tenure::hook {

bool guarding();

// Until this is called, findings have native stacks.
void locate_misuse_with(StackId (*capture)());

// Takes the object out of the ledger and calls `destroy`. Under the guard, a second release is dropped, and one
// during a use is put off until that ends.
void release_once(const record::Type& type, void* object, std::function<void()> destroy);

// A new object has this address, so it no longer stands for a released one.
void forget_release(const void* address);

// Both do nothing without the guard. `begin_use` is false if the object was released; then do not end the use.
bool begin_use(const void* object);
void end_use(const void* object);

// The objects that one call uses.
class Uses {
 public:
  Uses() = default;
  Uses(Uses&&) = default;
  ~Uses() {
    for (const void* object : objects_) end_use(object);
  }

  void add(const void* object) {
    if (!object || !guarding()) return;
    objects_.reserve(objects_.size() + 1);
    if (begin_use(object)) return objects_.push_back(object);
    refused_ = true;
  }

  // One of them was released, so the call must fail without entering the engine.
  bool refused() const { return refused_; }

 private:
  std::vector<const void*> objects_;
  bool refused_ = false;
};

}  // namespace tenure::hook
