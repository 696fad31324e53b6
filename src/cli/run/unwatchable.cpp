#include "cli/run/unwatchable.hpp"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/cpu.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace tenure::cli {
namespace {

std::string find_on_path(const std::string& program) {
  if (program.find('/') != std::string::npos) return program;
  const char* variable = std::getenv("PATH");
  const std::string folders = std::string(variable ? variable : "/bin:/usr/bin") + ":";
  for (size_t at = 0; at < folders.size(); at = folders.find(':', at) + 1) {
    const std::string folder = folders.substr(at, folders.find(':', at) - at);
    std::string candidate = (folder.empty() ? "." : folder) + "/" + program;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return {};
}

}  // namespace

std::optional<std::string> why_unwatchable(const std::string& program) {
  const std::string path = find_on_path(program);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const std::string start = read_file(path, 8192).value_or("");
  Elf64_Ehdr header;
  if (start.size() < sizeof header || !start.starts_with(ELFMAG)) return std::nullopt;
  if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
      (status.st_mode & S_ISGID && status.st_gid != getgid())) {
    return "it is set-user-ID or set-group-ID";
  }
  std::memcpy(&header, start.data(), sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != cpu::kElfMachine)
    return strf("it is not an {} program", cpu::kName);
  for (size_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment;
    if (header.e_phoff > start.size() || header.e_phoff + (index + 1) * sizeof segment > start.size())
      return std::nullopt;
    std::memcpy(&segment, &start[header.e_phoff + index * sizeof segment], sizeof segment);
    if (segment.p_type == PT_INTERP) return std::nullopt;
  }
  return "it is statically linked";
}

}  // namespace tenure::cli
