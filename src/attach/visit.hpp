// The command's side of a visit: see record/visit.hpp.
#pragma once

#include "attach/mirror.hpp"
#include "attach/places.hpp"

namespace tenure::attach {

class Visit {
 public:
  enum class IfTaken { kRefuse, kReadAlong };

  // Returns once the process records, and `copy` has its first sample. `libraries` is the folder with the agent.
  // Throws CannotEnter.
  Visit(const Inside& inside, const std::string& libraries, const std::string& copy, IfTaken if_taken);
  Visit(const Visit&) = delete;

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

  Lease lease_;
  std::optional<Mirror> mirror_;
  std::string file_;
};

}  // namespace tenure::attach
