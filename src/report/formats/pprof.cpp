// A heap profile in pprof's format: a gzipped protobuf, whose field numbers are those of its profile.proto.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>
#include <unordered_map>

#include "base/text.hpp"
#include "report/code/sites.hpp"
#include "report/formats/formats.hpp"

namespace tenure::report {
namespace {

using Message = protozero::pbf_writer;

enum ProfileField : uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTimeNanos = 9,
  kPeriodType = 11,
  kDefaultSampleType = 14,
};

constexpr uint64_t kOnlyMapping = 1;

std::string gzip(std::string bytes) {
  constexpr int kGzipWindow = 15 + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  const int status = deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) throw std::runtime_error("the profile could not be compressed");
  out.resize(stream.total_out);
  return out;
}

class ProfileWriter {
 public:
  explicit ProfileWriter(const Report& report) {
    text("");
    // Tools that ignore the default take the last.
    for (const auto& [type, unit] : {std::pair("leaked_space", "bytes"), std::pair("overlapping_space", "bytes"),
                                     std::pair("inuse_objects", "count"), std::pair("inuse_space", "bytes")}) {
      numbers(kSampleType, {{1, text(type)}, {2, text(unit)}});
    }
    numbers(kPeriodType, {{1, text("space")}, {2, text("bytes")}});
    // A model that was loaded once would otherwise outrank the leak.
    const auto leaks = [](const Finding& finding) { return finding.kind == kLeak && finding.live_bytes; };
    const uint64_t usual = text(std::ranges::any_of(report.findings, leaks) ? "leaked_space" : "inuse_space");
    Message(bytes_).add_uint64(kDefaultSampleType, usual);
    uint64_t newest = 0;
    for (const ProcessReport& process : report.processes) {
      newest =
          std::max(newest, process.process.start_unix_ms * 1'000'000 + static_cast<uint64_t>(process.duration.count()));
    }
    Message(bytes_).add_uint64(kTimeNanos, newest);
    // It has functions, files, lines and inlined frames, so pprof does not go looking for the program.
    const std::vector<std::string>& command = report.processes.front().process.command;
    numbers(kMapping,
            {{1, kOnlyMapping}, {5, text(command.empty() ? "" : command.front())}, {7, 1}, {8, 1}, {9, 1}, {10, 1}});
  }

  void add(const ProcessReport& process) {
    const Profile& profile = process.profile;
    std::vector<uint64_t> locations(profile.frames.size());
    for (const StackUse& use : profile.stacks) {
      if (!use.live_count && !use.live_bytes) continue;
      // pprof ranks the innermost frame, so the stack ends at the user's own line.
      std::vector<uint64_t> stack;
      for (const uint32_t frame : std::span(use.frames).subspan(use.site.value_or(0))) {
        if (!locations[frame]) locations[frame] = location(profile.frames[frame]);
        stack.push_back(locations[frame]);
      }
      if (stack.empty()) stack.push_back(location({.function = use.type + " (no stack)"}));
      const std::array<uint64_t, 4> values = {use.leaking ? use.live_bytes : 0, use.overlaps ? use.live_bytes : 0,
                                              use.overlaps ? 0 : use.live_count, use.overlaps ? 0 : use.live_bytes};
      const std::pair<uint64_t, uint64_t> labels[] = {{text("type"), text(use.type)},
                                                      {text("space"), text(use.space)},
                                                      {text("accuracy"), text(name_of(use.accuracy))},
                                                      {text("host"), text(process.process.host)},
                                                      {text("pid"), text(std::to_string(process.process.pid))}};
      Message profile_message(bytes_);
      Message sample(profile_message, kSample);
      sample.add_packed_uint64(1, stack.begin(), stack.end());
      sample.add_packed_uint64(2, values.begin(), values.end());
      for (const auto& [key, value] : labels) {
        Message label(sample, 3);
        label.add_uint64(1, key);
        label.add_uint64(2, value);
      }
    }
  }

  std::string finish() { return gzip(std::move(bytes_)); }

 private:
  void numbers(ProfileField field, std::initializer_list<std::pair<uint32_t, uint64_t>> values) {
    Message profile(bytes_);
    Message message(profile, field);
    for (const auto& [tag, value] : values) message.add_uint64(tag, value);
  }

  // pprof prints these as they are.
  uint64_t text(const std::string& value) {
    const auto [entry, is_new] = texts_.try_emplace(value, texts_.size());
    if (is_new) Message(bytes_).add_string(kString, printable(value));
    return entry->second;
  }

  uint64_t location(const Frame& frame) {
    const uint64_t name = text(frame.function.empty() ? describe(frame) : frame.function);
    const uint64_t file = text(frame.file.empty() ? frame.module : frame.file);
    const auto [function, new_function] = functions_.try_emplace({name, file}, functions_.size() + 1);
    if (new_function) numbers(kFunction, {{1, function->second}, {2, name}, {4, file}});
    const auto [place, new_place] = locations_.try_emplace({function->second, frame.line}, locations_.size() + 1);
    if (!new_place) return place->second;
    Message profile(bytes_);
    Message message(profile, kLocation);
    message.add_uint64(1, place->second);
    message.add_uint64(2, kOnlyMapping);
    Message line(message, 4);
    line.add_uint64(1, function->second);
    line.add_uint64(2, frame.line);
    return place->second;
  }

  std::string bytes_;
  std::unordered_map<std::string, uint64_t> texts_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> functions_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> locations_;
};

}  // namespace

std::string render_pprof(const Report& report) {
  ProfileWriter writer(report);
  for (const ProcessReport& process : report.processes) writer.add(process);
  return writer.finish();
}

}  // namespace tenure::report
