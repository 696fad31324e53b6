// What a walk of a running process's heap should look for.
#pragma once

#include "record/reader.hpp"
#include "record/request.hpp"
#include "report/code/symbolizer.hpp"

namespace tenure::report {

struct Suspicion {
  record::Suspect suspect;
  uint64_t bytes = 0;
  // It grows, or rises and falls, so a later walk may tell more. Otherwise only a change of its bytes asks for one.
  bool is_moving = false;
};

struct Suspicions {
  std::vector<Suspicion> list;  // the most important first
  std::vector<std::string> own_homes;
};

enum class Curiosity {
  kWhatLooksWrong,
  kLargestSitesToo,
};

// `own` has the patterns of --own.
Suspicions find_suspicions(const record::ProcessRecording& recording, Curiosity curiosity, Symbolizer& symbolizer,
                           std::span<const std::string> own);

}  // namespace tenure::report
