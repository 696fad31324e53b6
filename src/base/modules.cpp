#include "base/modules.hpp"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

#include <chrono>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <shared_mutex>
#include <span>

#include "base/arithmetic.hpp"
#include "base/cpu.hpp"
#include "base/loader_list.hpp"
#include "base/proc.hpp"

namespace tenure {
namespace {

constexpr const char* kDigits = "0123456789abcdef";

// A fork in the middle of a walk would leave the loader's list locked in the child, whose dlopen would then hang.
// Both sides wait only so long, since the host may hold that lock itself, or call us from a fork handler.
constexpr std::chrono::milliseconds kPatience(100);
std::shared_timed_mutex walking;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool holds_walks = false;

[[gnu::constructor]] void hold_walks_across_fork() {
  pthread_atfork([] { holds_walks = walking.try_lock_for(kPatience); },
                 [] {
                   if (holds_walks) walking.unlock();
                 },
                 [] { new (&walking) std::shared_timed_mutex; });
}

std::span<const ElfW(Phdr)> segments(const dl_phdr_info& info) { return {info.dlpi_phdr, info.dlpi_phnum}; }

std::string build_id_of(const dl_phdr_info& info) {
  for (const ElfW(Phdr) & segment : segments(info)) {
    if (segment.p_type != PT_NOTE) continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    const auto* notes = reinterpret_cast<const unsigned char*>(info.dlpi_addr + segment.p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      ElfW(Nhdr) note;
      std::memcpy(&note, notes + at, sizeof note);
      const size_t body = next_multiple(at + sizeof note + note.n_namesz, alignment);
      if (body + note.n_descsz > segment.p_memsz) break;
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && !std::memcmp(notes + at + sizeof note, "GNU", 4)) {
        std::string hex;
        for (const unsigned char byte : std::span(notes + body, note.n_descsz)) {
          hex += {kDigits[byte >> 4], kDigits[byte & 15]};
        }
        return hex;
      }
      at = next_multiple(body + note.n_descsz, alignment);
    }
  }
  return {};
}

}  // namespace

std::string Module::path() const {
  if (loaded_as.starts_with('/')) return loaded_as;
  if (loaded_as.empty()) return proc::program_path();
  char resolved[PATH_MAX];
  return realpath(loaded_as.c_str(), resolved) ? resolved : loaded_as;
}

const char* module_name_at(const void* address) { return loaded_module_at(address).name; }

std::optional<Module> module_at(const void* address) {
  const LoadedModule found = loaded_module_at(address);
  if (!found.name) return std::nullopt;
  dl_phdr_info info{.dlpi_addr = found.load_offset, .dlpi_name = found.name};
  if (!*info.dlpi_name) {
    info.dlpi_phdr = reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR));
    info.dlpi_phnum = static_cast<ElfW(Half)>(getauxval(AT_PHNUM));
  } else if (const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(found.begin);
             !std::memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_phoff < cpu::kSmallestPage / 2) {
    info.dlpi_phdr = reinterpret_cast<const ElfW(Phdr)*>(reinterpret_cast<const char*>(header) + header->e_phoff);
    info.dlpi_phnum = header->e_phnum;
  }
  Module module{info.dlpi_name, build_id_of(info), info.dlpi_addr, found.end};
  for (const ElfW(Phdr) & segment : segments(info)) {
    const uintptr_t start = info.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && reinterpret_cast<uintptr_t>(address) - start < segment.p_memsz) {
      module.segment_end = start + segment.p_memsz;
    }
  }
  return module;
}

void for_each_module(bool (*visit)(const dl_phdr_info&, void*), void* context) {
  const std::shared_lock lock(walking, kPatience);
  // To let an exception through, the C library loads the unwinder, and aborts if it lacks the memory for that.
  std::exception_ptr failure;
  auto call = [&](const dl_phdr_info& module) {
    try {
      return visit(module, context);
    } catch (const std::exception&) {
      failure = std::current_exception();
      return true;
    }
  };
  dl_iterate_phdr([](dl_phdr_info* module, size_t,
                     void* passed) -> int { return (*static_cast<decltype(call)*>(passed))(*module); },
                  &call);
  if (failure) std::rethrow_exception(failure);
}

std::optional<Module> module_still_at(const void* address) {
  std::optional<Module> module;
  for_each_module([&](const dl_phdr_info&) {
    module = module_at(address);
    return true;
  });
  return module;
}

bool loaded_library(size_t index, std::span<char> name) {
  bool found = false;
  for_each_module([&](const dl_phdr_info& info) {
    found = *info.dlpi_name && index-- == 0;
    if (found) name[std::string_view(info.dlpi_name).copy(name.data(), name.size() - 1)] = '\0';
    return found;
  });
  return found;
}

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> names;
  for_each_module([&](const dl_phdr_info& info) {
    if (*info.dlpi_name) names.emplace_back(info.dlpi_name);
    return false;
  });
  return names;
}

uint64_t unload_count() {
  uint64_t count = 0;
  for_each_module([&](const dl_phdr_info& info) {
    count = info.dlpi_subs;
    return true;
  });
  return count;
}

}  // namespace tenure
