#include "agent/sampling/mapped_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include "base/proc.hpp"
#include "base/text.hpp"

namespace tenure::agent {

size_t bytes_in_file(int descriptor, off_t offset, size_t bytes) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size <= offset) return 0;
  return std::min(bytes, static_cast<size_t>(status.st_size - offset));
}

FileName name_of_file(int descriptor) {
  // The caller's stack may be small.
  char buffer[512];
  std::string_view path(buffer, proc::path_of_descriptor(descriptor, buffer));
  constexpr std::string_view kDeleted = " (deleted)";
  FileName name{};
  if (path.size() == sizeof buffer) return name;
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  file_name(path).copy(name.data(), name.size() - 1);
  return name;
}

// A JVM keeps its own classes in "modules", and a single-file .NET program has its assemblies inside.
bool is_code(const FileName& file) {
  const std::string_view name = file.data();
  return name.ends_with(".jar") || name.ends_with(".dll") || name.ends_with(".so") || name == "modules" ||
         (!name.empty() && name == file_name(proc::program_path()));
}

// A recording keeps each key for good, and temporary files have ever new names.
std::string FileSeries::scope_of(const MappedFile& file) {
  constexpr size_t kMostNames = 8;
  std::set<std::string>& names = names_[file.stack];
  if (names.size() < kMostNames) names.emplace(file.name.data());
  return names.contains(file.name.data()) ? file.name.data() : "(other files)";
}

void FileSeries::contribute(std::span<const Interval<MappedFile>> files, uint64_t old_up_to,
                            record::Snapshot& snapshot) {
  std::map<std::pair<StackId, std::string>, record::Reading> totals;
  std::set<uint64_t> seen;  // unmapping its middle leaves a mapping in pieces
  for (const auto& [begin, end, file] : files) {
    if (file.is_included) continue;
    const auto bytes = static_cast<uint64_t>(file.weight * static_cast<double>(end - begin));
    const auto count = seen.insert(file.number).second ? static_cast<uint64_t>(std::lround(file.weight)) : 0;
    const bool young = file.number > old_up_to;
    totals[{file.stack, scope_of(file)}] += {count, bytes, young ? count : 0, young ? bytes : 0};
  }
  for (const auto& [what, reading] : totals) {
    const auto& [stack, name] = what;
    record::SeriesKey key{record::Subject::kObjects, record::kMapping.name, "host", name, stack,
                          record::Accuracy::kSampled};
    key.containment = record::kMapping.containment();
    snapshot.rows.push_back({std::move(key), reading});
  }
}

}  // namespace tenure::agent
