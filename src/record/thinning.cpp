#include "record/thinning.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <stdexcept>

#include "base/arithmetic.hpp"
#include "record/format.hpp"

namespace tenure::record {

void thin(int descriptor, uint64_t size, Duration duration, uint64_t budget,
          const std::function<void(std::string_view)>& emit) {
  const uint64_t newest_from = saturating_sub(size, budget / 4);
  const double bytes_per_second = 0.75 * static_cast<double>(budget) / std::max(to_seconds(duration), 1e-3);
  std::string out;
  std::string incidents;
  std::deque<std::string> walks;
  uint64_t walk_bytes = 0;
  std::map<uint64_t, Reading> carried;  // the changes of dropped samples, owed to the next one that stays
  uint64_t spent = 0;
  append_preamble(out);
  RecordStream stream(descriptor);
  while (const std::optional<Record> record = stream.next()) {
    if (record->type == RecordType::kIncidents) {
      incidents = record->payload;
    } else if (record->type == RecordType::kWalk) {
      walk_bytes += walks.emplace_back(record->payload).size();
      for (; walks.size() > 1 && walk_bytes > budget / 8; walks.pop_front()) walk_bytes -= walks.front().size();
    } else if (record->type != RecordType::kSample) {
      append_record(out, record->type, record->payload);
    } else {
      const Sample sample = decode_sample(record->payload);
      for_each_change(sample.entries, [&](uint64_t series, const Reading& change) { carried[series] += change; });
      const bool affordable = static_cast<double>(spent) <= bytes_per_second * to_seconds(sample.time);
      if (!affordable && stream.offset() < newest_from) continue;
      SampleEncoder merged(sample.time);
      for (const auto& [series, change] : carried) merged.add(series, change);
      carried.clear();
      const size_t before = out.size();
      append_record(out, RecordType::kSample, merged.payload());
      spent += out.size() - before;
    }
    if (out.size() < 64 * kKiB) continue;
    emit(out);
    out.clear();
  }
  if (stream.offset() != size || !carried.empty()) throw std::runtime_error("another program changed the recording");
  append_record(out, RecordType::kIncidents, incidents);
  for (const std::string& walk : walks) append_record(out, RecordType::kWalk, walk);
  emit(out);
}

}  // namespace tenure::record
