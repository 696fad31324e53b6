// Files that the program maps, such as a model's weights. Each series has the file's name as its scope.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <set>

#include "agent/sampling/interval_map.hpp"
#include "record/snapshot.hpp"

namespace tenure::agent {

using FileName = std::array<char, 96>;

struct MappedFile {
  StackId stack = StackId::kUnknown;
  bool is_included = false;  // in an engine's object, which is counted instead
  double weight = 1;
  uint64_t number = 0;  // in the order of mapping
  FileName name{};
  uint64_t model = 0;  // the same for all mappings of the same weights by the same code
  Clock::time_point born;

  bool operator==(const MappedFile&) const = default;
};

// These three do not allocate. The first is zero for a device, and leaves out what lies beyond the file's end.
size_t bytes_in_file(int descriptor, off_t offset, size_t bytes);
// Without its folder. Empty if it cannot be known.
FileName name_of_file(int descriptor);
// Whether it is a runtime's or a program's code, which helper libraries and class loaders map too.
bool is_code(const FileName& file);

// Zero unless it is large, and named as a model's weights are.
uint64_t model_in(const FileName& file, int descriptor, off_t offset, size_t bytes, const void* mapper);

class FileSeries {
 public:
  // Mappings with numbers above `old_up_to` are young.
  void contribute(std::span<const Interval<MappedFile>> files, uint64_t old_up_to, record::Snapshot& snapshot);
  record::SeriesKey key_of(const MappedFile& file);

 private:
  std::map<StackId, std::set<std::pair<std::string, uint64_t>>> known_;  // names and models
};

}  // namespace tenure::agent
