#include "record/encoder.hpp"

#include <protozero/pbf_builder.hpp>
#include <utility>

#include "record/format.hpp"
#include "record/secrets.hpp"

namespace tenure::record {
namespace {

constexpr size_t kMaxIncidentBytes = 512 * kKiB;
constexpr size_t kMaxWalkBytes = 256 * kKiB;
constexpr size_t kMaxParties = 200;
constexpr size_t kMaxNotices = 64;
constexpr const char* kTooManySites =
    "There were more sites than one recording holds. The later ones are counted together, without a stack.";

// A protobuf message that leaves out zero and empty values.
template <class Field>
class Message {
 public:
  template <class Number>
  Message& number(Field field, Number value) {
    if (value != Number{}) builder_.add_uint64(field, static_cast<uint64_t>(value));
    return *this;
  }
  Message& text(Field field, std::string_view value) {
    return value.empty() ? *this : part(field, value.substr(0, kMaxTextLength));
  }
  Message& part(Field field, std::string_view value) {
    builder_.add_bytes(field, value.data(), value.size());
    return *this;
  }
  Message& list(Field field, const std::vector<uint32_t>& values) {
    builder_.add_packed_uint32(field, values.begin(), values.end());
    return *this;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  protozero::pbf_builder<Field> builder_{bytes_};
};

uint64_t hash_of(uint64_t hash, std::string_view first, std::string_view second, std::string_view third) {
  for (const std::string_view text : {first, second, third}) hash = mix(hash, std::hash<std::string_view>{}(text));
  return hash;
}

uint64_t hash_of(const SeriesKey& key) {
  const uint64_t numbers = uint64_t{static_cast<uint32_t>(key.stack)} << 32 | static_cast<uint64_t>(key.subject) << 24 |
                           static_cast<uint64_t>(key.accuracy) << 16 | static_cast<uint64_t>(key.origin) << 8 |
                           uint64_t{key.borrowed};
  return hash_of(mix(mix(0, numbers), key.model), key.type, key.space, key.scope);
}

template <class Key>
uint32_t assign_index(std::unordered_map<Key, uint32_t>& indexes, Key key) {
  return indexes.emplace(key, static_cast<uint32_t>(indexes.size())).first->second;
}

}  // namespace

std::string Encoder::encode(const ProcessInfo& process) {
  using enum ProcessField;
  Message<ProcessField> message;
  message.number(kPid, process.pid).number(kParentPid, process.parent_pid).number(kStartTime, process.start_unix_ms);
  message.text(kHost, process.host).text(kTenureVersion, process.tenure_version);
  std::vector<std::string> command = process.command;
  mask_secrets(command);
  for (const std::string& argument : command) message.part(kArgument, argument);
  std::string out;
  append_preamble(out);
  append_record(out, RecordType::kProcess, message.bytes());
  return out;
}

std::string Encoder::encode(const Fate& fate) {
  std::string out;
  append_record(out, RecordType::kFate,
                Message<FateField>().number(FateField::kHow, fate.how).number(FateField::kNumber, fate.number).bytes());
  return out;
}

std::string Encoder::encode(Duration time, const Snapshot& snapshot) {
  std::vector<Reading> readings(written_.size());
  for (const Row& row : snapshot.rows) {
    const uint32_t series = series_index(row.key);
    if (series >= readings.size()) readings.resize(series + 1);
    readings[series] += row.reading;
  }
  std::string incidents = encode_incidents(snapshot.incidents);
  const std::string walk = snapshot.walk ? encode_walk(*snapshot.walk) : "";
  for (const std::string& text : snapshot.notices) notice(text);
  if (table_.overflowed()) notice(kTooManySites);
  definition_bytes_ += out_.size();

  if (incidents != written_incidents_) append_record(out_, RecordType::kIncidents, incidents);
  written_incidents_ = std::move(incidents);
  if (snapshot.walk) append_record(out_, RecordType::kWalk, walk);

  written_.resize(readings.size());
  SampleEncoder sample(time);
  for (size_t series = 0; series < readings.size(); ++series) sample.add(series, readings[series] - written_[series]);
  append_record(out_, RecordType::kSample, sample.payload());
  written_ = std::move(readings);
  return std::exchange(out_, {});
}

std::optional<uint32_t> Encoder::index_of(const SeriesKey& key) const {
  const auto known = series_.find(hash_of(key));
  return known == series_.end() ? std::nullopt : std::optional(known->second);
}

uint32_t Encoder::place_index(const Frame& frame) {
  const uint64_t key = hash_of(std::hash<std::string>{}(frame.source), frame.file, frame.module, frame.build_id);
  if (const auto known = places_.find(key); known != places_.end()) return known->second;
  using enum PlaceField;
  Message<PlaceField> message;
  message.text(kFile, frame.file)
      .text(kModule, frame.module)
      .text(kBuildId, frame.build_id)
      .text(kSource, frame.source);
  append_record(out_, RecordType::kPlace, message.bytes());
  return assign_index(places_, key);
}

uint32_t Encoder::frame_index(FrameId id) {
  if (const auto known = frames_.find(id); known != frames_.end()) return known->second;
  const Frame frame = table_.frame(id);
  using enum FrameField;
  Message<FrameField> message;
  message.number(kLanguage, frame.language).text(kFunction, frame.function).number(kPlace, place_index(frame));
  message.number(kLine, frame.line).number(kAddress, frame.address);
  append_record(out_, RecordType::kFrame, message.bytes());
  return assign_index(frames_, id);
}

uint32_t Encoder::stack_index(StackId id) {
  if (const auto known = stacks_.find(id); known != stacks_.end()) return known->second;
  if (full()) return 0;
  std::vector<uint32_t> frames;
  for (const FrameId frame : table_.frames_of(id)) frames.push_back(frame_index(frame));
  append_record(out_, RecordType::kStack, Message<StackField>().list(StackField::kFrames, frames).bytes());
  return assign_index(stacks_, id);
}

uint32_t Encoder::series_index(const SeriesKey& key) {
  const uint64_t hash = hash_of(key);
  if (const auto known = series_.find(hash); known != series_.end()) return known->second;
  if (full() || series_.size() >= kMaxSeries) {
    // Types can be the user's own text too, so past a small reserve they are folded as well.
    const bool keep_type = key.subject == Subject::kFigure || series_.size() < kMaxSeries + 200;
    SeriesKey folded = key;
    folded.stack = StackId::kUnknown;
    folded.scope = key.scope.empty() ? "" : "(other)";
    folded.type = key.type.substr(0, 64);
    folded.model = 0;
    folded.name.clear();
    if (!keep_type && !series_.contains(hash_of(folded))) folded.type = "(other)";
    if (folded != key) {
      notice(kTooManySites);
      return series_index(folded);
    }
  }
  using enum SeriesField;
  Message<SeriesField> message;
  message.number(kSubject, key.subject).text(kType, key.type).text(kSpace, key.space).text(kScope, key.scope);
  message.number(kStack, stack_index(key.stack)).number(kAccuracy, key.accuracy).number(kOrigin, key.origin);
  message.number(kBorrowed, key.borrowed).number(kLevel, key.containment.level);
  message.text(kEngine, key.containment.engine).text(kBuiltOn, key.containment.built_on);
  message.number(kModel, key.model).text(kName, key.name);
  append_record(out_, RecordType::kSeries, message.bytes());
  return assign_index(series_, hash);
}

std::string Encoder::encode_incidents(const std::vector<Incident>& incidents) {
  Message<IncidentsField> list;
  for (const Incident& incident : incidents) {
    if (list.bytes().size() > kMaxIncidentBytes) {
      notice("There were more incidents than one recording holds. The later ones are left out.");
      break;
    }
    using enum IncidentField;
    Message<IncidentField> message;
    message.text(kKind, incident.kind).text(kType, incident.type).text(kName, incident.name);
    message.text(kSpace, incident.space).text(kDetail, incident.detail).number(kCount, incident.count);
    message.number(kBytes, incident.bytes).number(kAccuracy, incident.accuracy);
    message.number(kStack, stack_index(incident.stack));
    for (const Party& party : std::span(incident.parties).first(std::min(incident.parties.size(), kMaxParties))) {
      Message<PartyField> entry;
      entry.text(PartyField::kRole, party.role).text(PartyField::kType, party.type).text(PartyField::kName, party.name);
      entry.number(PartyField::kBytes, party.bytes).number(PartyField::kStack, stack_index(party.stack));
      message.part(kParty, entry.number(PartyField::kParent, party.parent).bytes());
    }
    list.part(IncidentsField::kIncident, message.bytes());
  }
  return list.bytes();
}

std::string Encoder::encode_walk(const Walk& walk) {
  using namespace std::chrono_literals;
  Message<WalkField> whole;
  whole.number(WalkField::kTicket, walk.ticket).number(WalkField::kOccasion, walk.occasion);
  whole.number(WalkField::kTime, walk.time / 1us).number(WalkField::kLongestPause, walk.longest_pause / 1us);
  whole.number(WalkField::kTotalPause, walk.total_pause / 1us);
  for (const Holder& holder : walk.holders) {
    if (whole.bytes().size() > kMaxWalkBytes) {
      notice("There were more holders than one recording holds. The smallest are left out.");
      break;
    }
    using enum HolderField;
    Message<HolderField> message;
    message.number(kSeries, holder.series).number(kState, holder.state).number(kCount, holder.count);
    message.number(kBytes, holder.bytes).number(kRoot, holder.root).number(kStack, stack_index(holder.variable));
    message.text(kReason, holder.reason).number(kClosed, holder.is_closed).number(kSize, holder.bound.size);
    message.number(kLimit, holder.bound.limit).number(kBoundStep, holder.bound.step).number(kCopy, holder.copy);
    message.number(kAge, holder.age / 1us);
    for (const auto& [type, name, key, is_own] : holder.path) {
      Message<StepField> step;
      step.text(StepField::kType, type).text(StepField::kName, name).text(StepField::kKey, key);
      message.part(kStep, step.bytes());
    }
    whole.part(WalkField::kHolder, message.bytes());
  }
  return whole.bytes();
}

void Encoder::notice(const std::string& text) {
  if (notices_.size() >= kMaxNotices || !notices_.insert(text).second) return;
  append_record(out_, RecordType::kNotice, std::string_view(text).substr(0, kMaxTextLength));
}

}  // namespace tenure::record
