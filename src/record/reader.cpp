#include "record/reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <protozero/pbf_reader.hpp>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/sorting.hpp"
#include "base/text.hpp"
#include "record/format.hpp"

namespace tenure::record {
namespace {

// More than a writer produces, and small enough that no file takes long or much memory to report on.
constexpr uint64_t kMaxFileSize = 16 * kMiB;
constexpr size_t kMaxDefinitions = 250'000;
constexpr size_t kMaxSeries = 40'000;
constexpr size_t kMaxWalks = 32;
constexpr size_t kMaxHoldersAndSteps = 50'000;  // in one walk
constexpr size_t kMaxIncidentsAndParties = 50'000;
// A few bytes name a place or a stack, so the text that they stand for is limited too.
constexpr uint64_t kMaxFrameText = 64 * kMiB;
constexpr uint64_t kMaxStackText = 256 * kMiB;

struct Malformed : protozero::exception {};

// A protobuf message, read by field. The last value of a field wins; a missing one is zero or empty.
template <class Field>
class Fields {
 public:
  explicit Fields(std::string_view bytes) {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      if (entries_.size() > kMaxDefinitions) throw Malformed();
      const auto field = static_cast<Field>(reader.tag());
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        entries_.push_back({field, reader.get_uint64(), {}});
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        entries_.push_back({field, 0, {view.data(), view.size()}});
      } else {
        reader.skip();
      }
    }
  }

  template <class Number = uint64_t>
  Number number(Field field) const {
    return static_cast<Number>(last(field).number);
  }
  template <class Index>
  Index index(Field field, size_t count) const {
    if (number(field) >= count) throw Malformed();
    return number<Index>(field);
  }
  // A value that this version does not know reads as `otherwise`.
  template <class Enum>
  Enum choice(Field field, Enum highest, Enum otherwise) const {
    return number(field) <= static_cast<uint64_t>(highest) ? number<Enum>(field) : otherwise;
  }
  Accuracy accuracy(Field field) const { return choice(field, Accuracy::kSampled, Accuracy::kSampled); }
  Duration time(Field field) const {
    return std::chrono::microseconds(std::min<uint64_t>(number(field), INT64_MAX / 4000));
  }
  std::string text(Field field) const { return std::string(last(field).bytes.substr(0, kMaxTextLength)); }
  std::vector<std::string_view> all(Field field) const {
    std::vector<std::string_view> values;
    for (const Entry& entry : entries_) {
      if (entry.field == field) values.push_back(entry.bytes);
    }
    return values;
  }

 private:
  struct Entry {
    Field field;
    uint64_t number;
    std::string_view bytes;
  };

  Entry last(Field field) const {
    const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](auto& one) { return one.field == field; });
    return found == entries_.rend() ? Entry{field, 0, {}} : *found;
  }

  std::vector<Entry> entries_;
};

size_t text_size(const Frame& frame) {
  return frame.function.size() + frame.file.size() + frame.module.size() + frame.build_id.size() + frame.source.size();
}

class Decoder {
 public:
  explicit Decoder(ProcessRecording& into) : into_(into) { into_.stacks.emplace_back(); }

  void decode(const Record& record) {
    switch (record.type) {
      case RecordType::kProcess:
        return process(Fields<ProcessField>(record.payload));
      case RecordType::kPlace:
        return place(Fields<PlaceField>(record.payload));
      case RecordType::kFrame:
        return frame(Fields<FrameField>(record.payload));
      case RecordType::kStack:
        return stack(Fields<StackField>(record.payload));
      case RecordType::kSeries:
        return series(Fields<SeriesField>(record.payload));
      case RecordType::kSample:
        return sample(decode_sample(record.payload));
      case RecordType::kIncidents:
        return incidents(Fields<IncidentsField>(record.payload));
      case RecordType::kWalk:
        return walk(Fields<WalkField>(record.payload));
      case RecordType::kFate: {
        const Fields<FateField> fields(record.payload);
        into_.fate = {fields.choice(FateField::kHow, Fate::How::kGone, Fate::How::kUnknown),
                      static_cast<uint32_t>(fields.number(FateField::kNumber))};
        return;
      }
      case RecordType::kNotice:
        return define(into_.notices, std::string(record.payload.substr(0, kMaxTextLength)));
      case RecordType::kEnd:
        into_.ending = Ending::kExited;
    }
  }

 private:
  template <class Definition>
  static void define(std::vector<Definition>& all, Definition one, size_t most = kMaxDefinitions) {
    if (all.size() >= most) throw Malformed();
    all.push_back(std::move(one));
  }

  // Charges the stack's text to `spent`.
  template <class Field>
  StackId stack_in(const Fields<Field>& fields, uint64_t& spent) {
    const auto index = fields.template index<size_t>(Field::kStack, into_.stacks.size());
    spent += stack_text_[index];
    if (spent <= kMaxStackText) return static_cast<StackId>(index);
    if (!std::exchange(dropped_stacks_, true)) {
      into_.notices.emplace_back("The stacks are too many and too long to read. The later ones are left out.");
    }
    return StackId::kUnknown;
  }

  void process(const Fields<ProcessField>& fields) {
    using enum ProcessField;
    const std::vector<std::string_view> command = fields.all(kArgument);
    into_.process = {fields.number<uint32_t>(kPid),    fields.number<uint32_t>(kParentPid),
                     fields.number(kStartTime),        fields.text(kHost),
                     {command.begin(), command.end()}, fields.text(kTenureVersion)};
  }

  void place(const Fields<PlaceField>& fields) {
    using enum PlaceField;
    define(places_, {.file = fields.text(kFile),
                     .module = fields.text(kModule),
                     .build_id = fields.text(kBuildId),
                     .source = fields.text(kSource)});
  }

  void frame(const Fields<FrameField>& fields) {
    using enum FrameField;
    Frame frame = places_[fields.index<size_t>(kPlace, places_.size())];
    frame_text_ += frame.file.size() + frame.module.size() + frame.build_id.size() + frame.source.size();
    if (frame_text_ > kMaxFrameText) throw Malformed();
    frame.language = fields.choice(kLanguage, Language::kPython, Language::kNative);
    frame.function = fields.text(kFunction);
    frame.line = fields.number<uint32_t>(kLine);
    frame.address = fields.number(kAddress);
    define(into_.frames, std::move(frame));
  }

  void stack(const Fields<StackField>& fields) {
    std::vector<FrameId> frames;
    for (const std::string_view packed : fields.all(StackField::kFrames)) {
      for (const char *next = packed.data(), *end = next + packed.size(); next != end;) {
        const uint64_t index = protozero::decode_varint(&next, end);
        if (index >= into_.frames.size()) throw Malformed();
        if (frames.size() < StackTable::kMaxDepth) frames.push_back(static_cast<FrameId>(index));
      }
    }
    uint64_t& text = stack_text_.emplace_back();
    for (const FrameId id : frames) text += text_size(into_.frames[static_cast<size_t>(id)]);
    define(into_.stacks, std::move(frames));
  }

  void series(const Fields<SeriesField>& fields) {
    using enum SeriesField;
    constexpr auto kUnknownSubject = static_cast<Subject>(UINT8_MAX);
    const Containment containment{fields.choice(kLevel, Level::kSystem, Level::kUnstated), fields.text(kEngine),
                                  fields.text(kBuiltOn)};
    define(into_.series,
           Series({fields.choice(kSubject, Subject::kModelEvents, kUnknownSubject), fields.text(kType),
                   fields.text(kSpace), fields.text(kScope), stack_in(fields, series_stack_text_),
                   fields.accuracy(kAccuracy), fields.choice(kOrigin, Origin::kLibrary, Origin::kLibrary),
                   fields.number<bool>(kBorrowed), containment, fields.number(kModel), fields.text(kName)}),
           kMaxSeries);
  }

  void sample(const Sample& sample) {
    if (sample.time < into_.duration()) throw Malformed();
    for_each_change(sample.entries, [&](uint64_t index, const Reading& change) {
      if (index >= into_.series.size()) throw Malformed();
      into_.series[index].add_change(into_.times.size(), change);
    });
    into_.times.push_back(sample.time);
  }

  void incidents(const Fields<IncidentsField>& list) {
    std::vector<Incident> all;
    size_t entries = 0;
    uint64_t stack_text = 0;
    for (const std::string_view bytes : list.all(IncidentsField::kIncident)) {
      using enum IncidentField;
      const Fields<IncidentField> fields(bytes);
      const std::vector<std::string_view> parties = fields.all(kParty);
      entries += 1 + parties.size();
      if (entries > kMaxIncidentsAndParties) throw Malformed();
      Incident incident{fields.text(kKind),    fields.text(kType),         fields.text(kName),
                        fields.text(kSpace),   fields.text(kDetail),       fields.number(kCount),
                        fields.number(kBytes), fields.accuracy(kAccuracy), stack_in(fields, stack_text)};
      for (const std::string_view party : parties) {
        incident.parties.push_back(decode_party(Fields<PartyField>(party), incident.parties.size(), stack_text));
      }
      all.push_back(std::move(incident));
    }
    into_.incidents = std::move(all);
  }

  Party decode_party(const Fields<PartyField>& fields, size_t earlier_parties, uint64_t& stack_text) {
    using enum PartyField;
    return {fields.text(kRole),    fields.text(kType),           fields.text(kName),
            fields.number(kBytes), stack_in(fields, stack_text), fields.index<uint32_t>(kParent, earlier_parties + 1)};
  }

  void walk(const Fields<WalkField>& fields) {
    using enum WalkField;
    Walk walk{fields.number(kTicket), fields.choice(kOccasion, Occasion::kEnding, Occasion::kSuspicion),
              fields.time(kTime), fields.time(kLongestPause), fields.time(kTotalPause)};
    size_t entries = 0;
    uint64_t stack_text = 0;
    for (const std::string_view bytes : fields.all(kHolder)) {
      walk.holders.push_back(decode_holder(Fields<HolderField>(bytes), stack_text));
      entries += 1 + walk.holders.back().path.size();
      if (entries > kMaxHoldersAndSteps) throw Malformed();
    }
    if (into_.walks.size() == kMaxWalks) into_.walks.erase(into_.walks.begin());
    into_.walks.push_back(std::move(walk));
  }

  Holder decode_holder(const Fields<HolderField>& fields, uint64_t& stack_text) {
    using enum HolderField;
    Holder holder{.series = fields.index<uint32_t>(kSeries, into_.series.size()),
                  .state = fields.choice(kState, HolderState::kLost, HolderState::kUnknown),
                  .count = fields.number(kCount),
                  .bytes = fields.number(kBytes),
                  .root = fields.choice(kRoot, Root::kLocal, Root::kNone),
                  .variable = stack_in(fields, stack_text),
                  .reason = fields.text(kReason),
                  .is_closed = fields.number<bool>(kClosed),
                  .bound = {fields.number(kSize), fields.number(kLimit), fields.number<uint32_t>(kBoundStep)},
                  .copy = fields.number<uint32_t>(kCopy),
                  .age = fields.time(kAge)};
    for (const std::string_view bytes : fields.all(kStep)) {
      const Fields<StepField> step(bytes);
      holder.path.push_back({step.text(StepField::kType), step.text(StepField::kName), step.text(StepField::kKey)});
    }
    return holder;
  }

  ProcessRecording& into_;
  std::vector<Frame> places_;
  uint64_t frame_text_ = 0;
  std::vector<uint64_t> stack_text_{0};  // by StackId
  uint64_t series_stack_text_ = 0;
  bool dropped_stacks_ = false;
};

void check_preamble(int descriptor, const std::string& name) {
  struct stat status{};
  char preamble[kPreambleSize];
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
      pread(descriptor, preamble, sizeof preamble, 0) != sizeof preamble ||
      std::string_view(preamble, kMagic.size()) != kMagic) {
    throw InputError(strf("{} is not a tenure recording: it lacks the signature at offset 0", name));
  }
  uint32_t version = 0;
  std::memcpy(&version, preamble + kMagic.size(), sizeof version);
  if (version > kFormatVersion) {
    throw InputError(
        strf("{} was recorded by a newer tenure, in format {}; this one reads up to format {}, so upgrade it", name,
             version, kFormatVersion));
  }
  if (static_cast<uint64_t>(status.st_size) > kMaxFileSize) {
    throw InputError(strf("{} is larger than any recording: the limit is {}", name, format_size(kMaxFileSize)));
  }
}

ProcessRecording read_process(const std::string& path) {
  const std::string name = printable(path);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) throw InputError(strf("cannot read {}: {}", name, errno_text(errno)));
  check_preamble(file.get(), name);
  ProcessRecording recording{.path = path, .readable_bytes = kPreambleSize};
  Decoder decoder(recording);
  RecordStream stream(file.get());
  try {
    for (; const std::optional<Record> record = stream.next(); recording.readable_bytes = stream.offset()) {
      decoder.decode(*record);
    }
    if (stream.damaged()) recording.ending = Ending::kDamaged;
  } catch (const protozero::exception&) {
    recording.ending = Ending::kDamaged;
  }
  if (recording.process.pid == 0) {
    throw InputError(strf("{} is cut off or damaged at offset {}, before it names its process", name, kPreambleSize));
  }
  return recording;
}

// A launcher script that ends in exec leaves a file of its own, under the same process id, with nothing in it.
void drop_launchers(std::vector<ProcessRecording>& processes) {
  std::set<std::pair<std::string, uint32_t>> later;
  for (size_t at = processes.size(); at-- > 0;) {
    const ProcessRecording& one = processes[at];
    const bool replaced = !later.emplace(one.process.host, one.process.pid).second && one.ending == Ending::kOpen;
    if (replaced && one.duration() < std::chrono::seconds(2) && one.incidents.empty() && one.notices.empty()) {
      processes.erase(processes.begin() + static_cast<ptrdiff_t>(at));
    }
  }
}

}  // namespace

void Series::add_change(size_t sample, const Reading& change) {
  append_change(changes_, sample - last_sample_, change);
  last_sample_ = sample;
}

std::vector<Reading> Series::at(std::span<const size_t> samples) const {
  std::vector<Reading> readings;
  readings.reserve(samples.size());
  Reading now;
  for_each_change(changes_, [&](uint64_t sample, const Reading& change) {
    while (readings.size() < samples.size() && samples[readings.size()] < sample) readings.push_back(now);
    now += change;
  });
  readings.resize(samples.size(), now);
  return readings;
}

void Series::add_counts_to(std::span<uint64_t> by_sample) const {
  for_each_change(changes_, [&](uint64_t sample, const Reading& change) {
    if (sample < by_sample.size()) by_sample[sample] += change.count;
  });
}

Recording read_recording(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_directory(path, error)) return {{read_process(path)}, {}};
  std::set<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    if (entry.path().extension() == kFileSuffix) files.insert(entry.path());
  }
  if (error) throw InputError(strf("cannot read {}: {}", printable(path), error.message()));
  if (files.empty()) {
    throw InputError(strf("{} is not a tenure recording: it has no *{} file", printable(path), kFileSuffix));
  }
  Recording recording;
  for (const std::string& file : files) {
    try {
      recording.processes.push_back(read_process(file));
    } catch (const InputError& refusal) {
      recording.unreadable.emplace_back(refusal.what());
    }
  }
  if (recording.processes.empty()) throw InputError(recording.unreadable.front());
  sort_stably(recording.processes, {}, [](const auto& one) { return one.process.start_unix_ms; });
  drop_launchers(recording.processes);
  return recording;
}

}  // namespace tenure::record
