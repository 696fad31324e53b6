// What Linux says of this process and this machine, in /proc. Each answer is empty or zero where that cannot be read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenure::proc {

// It takes no lock, so it is safe inside malloc and after fork.
const char* program_path();

std::vector<std::string> command_line(size_t most_bytes);
uint64_t resident_bytes();

// A line of meminfo, such as "MemTotal:". `root` stands in for "/".
std::optional<uint64_t> machine_figure(std::string_view key, const std::string& root = "");

}  // namespace tenure::proc
