// Attaches the agent as a profiler, through the runtime's own diagnostics socket. While a profiler that follows
// collections is attached, the runtime makes none in the background, so each walk detaches again.
#pragma once

#include <span>

#include "runtimes/dotnet/abi.hpp"

namespace tenure::runtimes::dotnet {

// What one full collection leaves alive. It is told on the collector's thread, while the program stands still.
class HeapListener {
 public:
  virtual void on_root(Id object, uint32_t kind, Id function) noexcept = 0;
  // False to hear no more.
  virtual bool on_object(Id object, Id type, bool has_references) noexcept = 0;
  virtual void on_end() noexcept = 0;

 protected:
  ~HeapListener() = default;
};

// One at a time. No assembly is unloaded from its making until `collect`.
class Profiler {
 public:
  // Throws GaveUp.
  Profiler();
  Profiler(const Profiler&) = delete;
  ~Profiler();

  Interface* info() const;
  // False if the listener was not told.
  bool collect(HeapListener& listener);
};

}  // namespace tenure::runtimes::dotnet
