// Records, from /proc, the size of each descendant that does not record itself: a static program, one with a cleared
// environment, or one whose recording has failed. Otherwise a report would be calm about what it never saw.
#pragma once

#include <map>
#include <memory>

#include "record/writer.hpp"

namespace tenure::cli {

class Outsiders {
 public:
  // `interval` is the agent's, or zero if that adapts.
  Outsiders(std::string folder, Duration interval) : folder_(std::move(folder)), interval_(interval) {}
  ~Outsiders();

  // Call it several times a second. It does less as the run gets older.
  void sample();

 private:
  struct Descendant {
    Clock::time_point seen = Clock::now();
    Clock::time_point wrote = seen;  // its own file last grew
    uintmax_t size = 0;
    std::vector<std::pair<Duration, record::Snapshot>> kept;  // since then, until it is known that they are needed
    std::unique_ptr<record::Writer> writer;
    Clock::time_point began;  // of what is kept or written
    bool has_recorded = false;
    bool is_alive = true;
  };

  void sample(pid_t pid, Descendant& descendant);
  void start_writing(pid_t pid, Descendant& descendant, const std::string& reason);

  const std::string folder_;
  const Duration interval_;
  const Clock::time_point began_ = Clock::now();
  Clock::time_point due_;
  Clock::time_point search_due_;
  StackTable no_stacks_;
  std::map<pid_t, Descendant> descendants_;
};

// The latest file of that process in the folder, since after an exec it has several. Empty if there is none.
std::string newest_file(const std::string& folder, pid_t pid);

}  // namespace tenure::cli
