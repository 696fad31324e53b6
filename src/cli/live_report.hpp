#pragma once

#include <string>

#include "report/report.hpp"
#include "report/symbolizer.hpp"

namespace tenure::cli {

// The report of a recording that may still be growing.
class LiveReport {
 public:
  LiveReport(std::string path, Duration fresh_for, std::vector<std::string> own)
      : path_(std::move(path)), fresh_for_(fresh_for), own_(std::move(own)) {}

  // Of the processes that still run, or else of them all. Throws InputError if nothing can be read now.
  const report::Report& current();

 private:
  std::string path_;
  Duration fresh_for_;
  std::vector<std::string> own_;
  Clock::time_point stale_at_;
  report::Symbolizer symbolizer_;
  report::Report report_;
};

}  // namespace tenure::cli
