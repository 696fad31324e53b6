// What Linux says of this process and this machine, in /proc. Each answer is empty or zero where that cannot be read.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace tenure::proc {

// It takes no lock, so it is safe inside malloc and after fork.
const char* program_path();

// Writes as much as fits of an open file's path, with no final zero, and returns its length. It does not allocate.
size_t path_of_descriptor(int descriptor, std::span<char> path);

// A path that leads to the open file itself, wherever that is.
std::string path_through(const Descriptor& file);

// Of this process, unless another is named.
std::vector<std::string> command_line(size_t most_bytes, pid_t process = 0);
// Of any process, such as its "status" or "maps".
std::string path_of(pid_t process, std::string_view name);
std::string file_of(pid_t process, std::string_view name, size_t most_bytes = 1 << 20);
// This process's children, theirs, and so on.
std::vector<pid_t> descendants();
uint64_t resident_bytes();
// The part of that without a file. Zero where the system does not say.
uint64_t anonymous_bytes();
// The kernel adds up each page for this, so it is slow.
uint64_t proportional_bytes();
// Lines such as "VmRSS:", for `keyed_number`.
std::string status();

struct Range {
  uintptr_t begin;
  uintptr_t end;
};

// A line of a process's "maps".
struct Mapping : Range {
  std::string_view rights;  // as in "rw-p"
  bool has_file;
  std::string_view name;
  uint64_t offset = 0;  // in the file
};
void for_each_mapping(std::string_view maps, const std::function<void(const Mapping&)>& visit);
std::string maps();

struct Region : Range {
  bool is_first_heap;
  bool is_first_stack;
};

// The private regions that have no file and can be read.
std::vector<Region> anonymous_regions();
// The private regions of files that can be written, such as a library's variables.
std::vector<Region> writable_file_regions();

// Tells which of this process's pages have contents. Reading any other would make it count as resident.
class PageMap {
 public:
  PageMap();
  explicit operator bool() const { return static_cast<bool>(file_); }
  // It is quick for addresses that rise.
  bool has_contents(uintptr_t address);

 private:
  Descriptor file_;
  uint64_t first_page_ = 0;
  size_t count_ = 0;
  std::array<uint64_t, 512> entries_{};
};

// Where the stacks of all threads but the first end, in rising order.
std::vector<uintptr_t> stack_tops();

// For each range of whole pages, in this process or another. The kernel holds up nobody for more than microseconds.
std::optional<std::vector<uint64_t>> resident_bytes_in(std::span<const Range> ranges, pid_t process,
                                                       const std::function<bool()>& is_cancelled);

// A line of meminfo, such as "MemTotal:". `root` stands in for "/".
std::optional<uint64_t> machine_figure(std::string_view key, const std::string& root = "");

}  // namespace tenure::proc
