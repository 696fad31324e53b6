#include "base/proc.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <map>
#include <memory>

#include "base/cpu.hpp"
#include "base/files.hpp"
#include "base/guest_thread.hpp"
#include "base/system.hpp"
#include "base/text.hpp"

namespace tenure::proc {
namespace {

// "self" is the main thread, which has no memory once it has ended. Some sandboxes get "thread-self" wrong.
std::string own_folder() {
  return read_file("/proc/self/statm").value_or("").starts_with("0 ") ? "/proc/thread-self/" : "/proc/self/";
}

std::string own_file(const char* name, size_t most_bytes = 1 << 20) {
  return read_file(own_folder() + name, most_bytes).value_or("");
}

}  // namespace

// Threads that race here write the same bytes.
const char* program_path() {
  static constinit char path[PATH_MAX] = "";
  static constinit std::atomic<bool> known = false;
  if (!known) known = readlink("/proc/self/exe", path, sizeof path - 1) > 0;
  return known ? path : "";
}

size_t path_of_descriptor(int descriptor, std::span<char> path) {
  char link[32] = "/proc/self/fd/";
  std::to_chars(link + std::string_view(link).size(), std::end(link) - 1, descriptor);
  return static_cast<size_t>(std::max<ssize_t>(0, readlink(link, path.data(), path.size())));
}

std::string path_through(const Descriptor& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

std::vector<std::string> command_line(size_t most_bytes, pid_t process) {
  const std::string text = process ? file_of(process, "cmdline", most_bytes) : own_file("cmdline", most_bytes);
  std::vector<std::string> words;
  for (size_t at = 0; at < text.size(); at += words.back().size() + 1) words.emplace_back(text.c_str() + at);
  return words;
}

std::string path_of(pid_t process, std::string_view name) {
  return "/proc/" + std::to_string(process) + "/" + std::string(name);
}

std::string file_of(pid_t process, std::string_view name, size_t most_bytes) {
  return read_file(path_of(process, name), most_bytes).value_or("");
}

// Not every kernel lists a process's children.
std::vector<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc"), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    const std::string line = pid ? file_of(pid, "stat", 256) : "";
    // The name, in brackets, is followed by a letter for the state, and then the parent.
    if (const size_t end = line.rfind(')'); end != std::string::npos && end + 4 < line.size())
      children.emplace(static_cast<pid_t>(std::strtol(&line[end + 4], nullptr, 10)), pid);
  }
  std::vector<pid_t> family{getpid()};
  for (size_t next = 0; next < family.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows
    while (const auto child = children.extract(family[next])) family.push_back(child.mapped());
  }
  return {family.begin() + 1, family.end()};
}

// Resident, and the part of that which has a file.
static std::pair<uint64_t, uint64_t> resident_figures() {
  std::string pages = read_file("/proc/self/statm").value_or("");
  if (pages.starts_with("0 ")) pages = own_file("statm");
  char* next = pages.data() + std::min(pages.size(), pages.find(' '));
  const uint64_t resident = std::strtoull(next, &next, 10) * cpu::page_size();
  return {resident, std::strtoull(next, nullptr, 10) * cpu::page_size()};
}

uint64_t resident_bytes() { return resident_figures().first; }

uint64_t anonymous_bytes() {
  const auto [resident, of_files] = resident_figures();
  return of_files && of_files < resident ? resident - of_files : 0;
}

uint64_t proportional_bytes() { return keyed_number(own_file("smaps_rollup"), "Pss:").value_or(0); }

std::string status() { return own_file("status"); }

void for_each_mapping(std::string_view maps, const std::function<void(const Mapping&)>& visit) {
  while (!maps.empty()) {
    std::string_view line = take_until(maps, '\n');
    std::array<std::string_view, 5> words;  // range, permissions, offset, device, inode
    for (std::string_view& word : words) {
      word = line.substr(0, line.find(' '));
      line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ', word.size())));
    }
    Mapping mapping{{}, words[1], words[4] != "0", line};
    const char* end = words[0].data() + words[0].size();
    const char* dash = std::from_chars(words[0].begin(), end, mapping.begin, 16).ptr;
    if (dash == end || *dash != '-' || words[1].size() != 4) continue;
    std::from_chars(dash + 1, end, mapping.end, 16);
    std::from_chars(words[2].begin(), words[2].end(), mapping.offset, 16);
    visit(mapping);
  }
}

std::string maps() { return own_file("maps", 8 << 20); }

static std::vector<Region> private_regions(bool of_files) {
  std::vector<Region> regions;
  for_each_mapping(maps(), [&](const Mapping& one) {
    if (one.has_file == of_files && one.rights.starts_with(of_files ? "rw" : "r") && one.rights.ends_with('p') &&
        !one.name.starts_with("[v"))
      regions.push_back({one, one.name == "[heap]", one.name == "[stack]"});
  });
  return regions;
}

std::vector<Region> anonymous_regions() { return private_regions(false); }
std::vector<Region> writable_file_regions() { return private_regions(true); }

PageMap::PageMap() : file_(open((own_folder() + "pagemap").c_str(), O_RDONLY | O_CLOEXEC)) {}

bool PageMap::has_contents(uintptr_t address) {
  const uint64_t page = address / cpu::page_size();
  if (page - first_page_ >= count_) {
    const ssize_t got = pread(file_.get(), entries_.data(), sizeof entries_, static_cast<off_t>(page * sizeof page));
    first_page_ = page;
    count_ = static_cast<size_t>(std::max<ssize_t>(got, 0)) / sizeof page;
  }
  // Resident, or swapped out.
  return count_ && entries_[page - first_page_] >> 62;
}

// glibc keeps a thread's descriptor at the top of its stack, and tells the kernel of a list that is in there.
std::vector<uintptr_t> stack_tops() {
  std::vector<uintptr_t> tops;
  // Not opendir, which calls malloc.
  const Descriptor tasks(open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) char entries[4096];
  for (long length = 0;
       (length = system::call(SYS_getdents64, tasks.get(), reinterpret_cast<long>(entries), sizeof entries)) > 0;) {
    for (long at = 0; at < length; at += reinterpret_cast<const dirent64*>(entries + at)->d_reclen) {
      const long thread = std::strtol(entries + at + offsetof(dirent64, d_name), nullptr, 10);
      uintptr_t list = 0;
      size_t size = 0;
      if (thread > 0 && thread != getpid() && syscall(SYS_get_robust_list, thread, &list, &size) == 0 && list)
        tops.push_back((list | (cpu::page_size() - 1)) + 1);
    }
  }
  std::ranges::sort(tops);
  return tops;
}

// Not mincore, which systemd's usual filter forbids; nor smaps, which locks the address space for a whole region.
std::optional<std::vector<uint64_t>> resident_bytes_in(std::span<const Range> ranges, pid_t process,
                                                       const std::function<bool()>& is_cancelled) {
  const std::string folder = process ? "/proc/" + std::to_string(process) + "/" : own_folder();
  const Descriptor map(open((folder + "pagemap").c_str(), O_RDONLY | O_CLOEXEC));
  if (!map) return std::nullopt;
  std::array<uint64_t, 2048> entries;
  std::vector<uint64_t> bytes;
  for (const Range& range : ranges) {
    uint64_t present = 0;
    for (uint64_t page = range.begin / cpu::page_size(), end = range.end / cpu::page_size(); page < end;) {
      const size_t wanted = std::min<uint64_t>(end - page, entries.size()) * sizeof entries[0];
      const ssize_t got = pread(map.get(), entries.data(), wanted, static_cast<off_t>(page * sizeof entries[0]));
      if (got <= 0) return std::nullopt;
      const std::span read(entries.data(), static_cast<size_t>(got) / sizeof entries[0]);
      for (const uint64_t entry : read) present += entry >> 63;
      page += read.size();
      give_way();
      if (is_cancelled()) return std::nullopt;
    }
    bytes.push_back(present * cpu::page_size());
  }
  return bytes;
}

std::optional<uint64_t> machine_figure(std::string_view key, const std::string& root) {
  return keyed_number(read_file(root + "/proc/meminfo").value_or(""), key);
}

}  // namespace tenure::proc
