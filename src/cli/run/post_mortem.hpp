// What only the command can know of a process's end.
#pragma once

#include "base/cgroup.hpp"
#include "cli/run/child_process.hpp"

namespace tenure::cli {

record::Fate fate_of(const Outcome& outcome, const OutOfMemoryKills& kills);

// Adds it to a process's file, if that can be done.
void record_fate(const std::string& path, record::Fate fate);

// If `tenure run` died along with that run, as when a whole container is killed, its report was never printed.
void say_how_it_ended(const std::string& earlier_run, std::span<const std::string> own);

}  // namespace tenure::cli
