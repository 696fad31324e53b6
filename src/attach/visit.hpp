// The command's side of a visit: see record/visit.hpp.
#pragma once

#include "attach/doors.hpp"
#include "attach/mirror.hpp"
#include "attach/places.hpp"

namespace tenure::attach {

class Visit {
 public:
  enum class IfTaken { kRefuse, kReadAlong };

  // This only finds out whether it can be made. It and `begin` throw CannotEnter.
  Visit(const Inside& inside, IfTaken if_taken);
  Visit(const Visit&) = delete;

  // Returns once the process records, and `copy` has its first sample. `libraries` is the folder with the agent.
  void begin(const std::string& libraries, const std::string& copy);

  void update() { mirror_->update(); }
  // The copy of the process's own file.
  const std::string& file() const { return file_; }

 private:
  // Its end is the end of the visit.
  struct Lease {
    const Process& process;
    Place place;
    bool is_held = false;
    ~Lease();
  };

  void take_lease(const Inside& inside);
  void wait_for_first_sample();

  const Inside& inside_;
  std::unique_ptr<Door> door_;
  Lease lease_;
  std::optional<Mirror> mirror_;
  std::string file_;
};

}  // namespace tenure::attach
