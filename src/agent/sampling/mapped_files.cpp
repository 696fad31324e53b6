#include "agent/sampling/mapped_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include "base/proc.hpp"
#include "base/text.hpp"
#include "hook/model_identity.hpp"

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

uint64_t model_in(const FileName& file, int descriptor, off_t offset, size_t bytes, const void* mapper) {
  constexpr std::array kEndings = {".safetensors", ".gguf", ".pt", ".pth", ".ckpt", ".tflite", "model.bin"};
  const auto ends_name = [&](const char* ending) { return std::string_view(file.data()).ends_with(ending); };
  if (bytes < kMiB || std::ranges::none_of(kEndings, ends_name)) return 0;
  // One load may map the file twice, from two libraries.
  const uint64_t part = mix(mix(bytes, static_cast<uint64_t>(offset) << 20), reinterpret_cast<uintptr_t>(mapper));
  return mix(hook::identity_of_open_file(descriptor), part);
}

// A recording keeps each key for good, and temporary files have ever new names.
record::SeriesKey FileSeries::key_of(const MappedFile& file) {
  constexpr size_t kMostNames = 8;
  const std::pair what(std::string(file.name.data()), file.model);
  auto& known = known_[file.stack];
  if (known.size() < kMostNames) known.insert(what);
  const bool is_known = known.contains(what);
  // A file that is written is another model each time.
  const bool has_name = std::ranges::any_of(known, [&](const auto& one) { return one.first == what.first; });
  return {.subject = record::Subject::kObjects,
          .type = record::kMapping.name,
          .scope = has_name ? what.first : "(other files)",
          .stack = file.stack,
          .accuracy = record::Accuracy::kSampled,
          .containment = record::kMapping.containment(),
          .model = is_known ? file.model : 0,
          .name = is_known && file.model ? what.first : ""};
}

void FileSeries::contribute(std::span<const Interval<MappedFile>> files, uint64_t old_up_to,
                            record::Snapshot& snapshot) {
  std::map<std::tuple<StackId, std::string, uint64_t>, record::Row> rows;
  std::set<uint64_t> seen;  // unmapping its middle leaves a mapping in pieces
  for (const auto& [begin, end, file] : files) {
    if (file.is_included) continue;
    const auto bytes = static_cast<uint64_t>(file.weight * static_cast<double>(end - begin));
    const auto count = seen.insert(file.number).second ? static_cast<uint64_t>(std::lround(file.weight)) : 0;
    const bool young = file.number > old_up_to;
    const record::SeriesKey key = key_of(file);
    rows.try_emplace({key.stack, key.scope, key.model}, key).first->second.reading +=
        {count, bytes, young ? count : 0, young ? bytes : 0};
  }
  for (auto& [what, row] : rows) snapshot.rows.push_back(std::move(row));
}

}  // namespace tenure::agent
