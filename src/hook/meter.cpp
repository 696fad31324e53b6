#include "hook/meter.hpp"

#include <atomic>

namespace tenure::hook {
namespace {

constinit std::atomic<void (*)(bool)> connected = nullptr;
constinit std::atomic<int> meters = 0;

// A lock could be left held in a forked child. Instead, whoever switches last checks that it was right.
void count_meters(int change) {
  meters += change;
  const auto switch_hooks = connected.load();
  for (bool settled = !switch_hooks; !settled;) {
    const bool on = meters > 0;
    switch_hooks(on);
    settled = on == (meters > 0);
  }
}

}  // namespace

Meter::Meter() {
  ++depth;
  count_meters(+1);
}

Meter::~Meter() {
  --depth;
  count_meters(-1);
}

void Meter::connect(void (*switch_hooks)(bool)) { connected = switch_hooks; }

}  // namespace tenure::hook
