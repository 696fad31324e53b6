// How much memory the process really has. An engine tells nobody what a model takes, so it is read from the system.
#pragma once

#include "residency/budget.hpp"

namespace tenure::residency {

// What `Gauge::read` does not show of the host's memory.
struct Mappings {
  int64_t high_water = 0;  // of resident memory, since the process began
  int64_t all = 0;         // the address space
  int64_t files = 0;       // the part of that which maps data files
  int64_t file_pages = 0;  // the part of resident memory that has a file
};

// Thread-safe, and called outside every lock.
class Gauge {
 public:
  virtual ~Gauge() = default;

  // Resident memory, and what is in use on each device. Zero where that cannot be read.
  virtual Amounts read() noexcept = 0;
  virtual Mappings mappings() noexcept { return {}; }
  // Has the allocators return their free memory to the system.
  virtual void give_back() noexcept {}
};

class SystemGauge final : public Gauge {
 public:
  explicit SystemGauge(std::vector<Space> spaces) : spaces_(std::move(spaces)) {}

  Amounts read() noexcept override;
  Mappings mappings() noexcept override;
  void give_back() noexcept override;

 private:
  std::vector<Space> spaces_;
};

// The container's limit, or else the machine's memory; or a device's. It refuses a device that is not there.
uint64_t capacity_of(Space space);

}  // namespace tenure::residency
