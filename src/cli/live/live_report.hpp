#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "report/code/symbolizer.hpp"
#include "report/report.hpp"

namespace tenure::cli {

struct Edition {
  report::Report report;
  std::chrono::seconds pace{};  // while all is well, newer samples show this often
};

// The report of a recording that may still be growing. Threads may share it.
class LiveReport {
 public:
  LiveReport(std::string path, Duration fresh_for, std::vector<std::string> own)
      : path_(std::move(path)), fresh_for_(fresh_for), own_(std::move(own)) {}

  // Of the processes that still run, or else of them all. Throws InputError if nothing can be read now.
  // It gives the same object until it has read the recording again.
  std::shared_ptr<const Edition> current();

 private:
  std::string path_;
  Duration fresh_for_;
  std::vector<std::string> own_;
  std::mutex mutex_;
  Clock::time_point stale_at_;
  report::Symbolizer symbolizer_;
  std::shared_ptr<const Edition> edition_;
};

}  // namespace tenure::cli
