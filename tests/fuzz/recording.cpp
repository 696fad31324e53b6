// A recording, through the analysis to every output format.
#include <cstring>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "fuzz.hpp"
#include "record/format.hpp"
#include "report/analyse.hpp"
#include "report/code/symbolizer.hpp"
#include "report/formats/diff.hpp"
#include "report/formats/formats.hpp"
#include "report/merge.hpp"

extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace tenure::report {
namespace {

using fuzz::require;

// Each is a type's byte and then a payload.
std::vector<std::string> split_records(std::string_view file) {
  constexpr size_t kFraming = 9;
  std::vector<std::string> records;
  for (size_t at = record::kPreambleSize; at + kFraming <= file.size();) {
    uint32_t length = 0;
    std::memcpy(&length, &file[at], sizeof length);
    records.emplace_back(file.substr(at + sizeof length, size_t{length} + 1));
    at += kFraming + length;
  }
  return records;
}

void mutate(std::vector<std::string>& records, uint32_t seed) {
  std::minstd_rand random(seed);
  const auto any = [&] { return records.begin() + static_cast<ptrdiff_t>(random() % records.size()); };
  const uint32_t choice = random() % 8;
  if (choice == 0) {
    records.erase(any());
  } else if (choice == 1) {
    records.insert(any(), std::string(*any()));
  } else {
    std::string& bytes = *any();
    const size_t size = bytes.size();
    bytes.resize(size + 32);
    bytes.resize(std::max<size_t>(1, LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size())));
  }
}

void require_harmless(const std::string& text) {
  require(valid_utf8(text) == text && text.find_first_of({"\033\r\0", 3}) == std::string::npos, "text stays text");
}

void render(const Report& report, size_t format) {
  switch (format % 6) {
    case 0:
      return require_harmless(render_text(report, false));
    case 1:
      return require_harmless(render_json(report));
    case 2:
      return require_harmless(render_prometheus(report) + render_top(report, {}));
    case 3:
      return require(render_pprof(report).starts_with("\x1f\x8b"), "a profile is gzipped");
    case 4:
      return require(render_html(report, {}).size() < 5'000'000, "a page stays under 5 MB");
    default:
      const Report merged = merge({report, report});
      const Diff diff = compare(merged, merged);
      for (const Change& change : diff.changes) require(change.status == Status::kRemains, "a run equals itself");
      require_harmless(render_text(merged, false) + render_text(diff, false) + render_json(diff));
  }
}

}  // namespace
}  // namespace tenure::report

using namespace tenure;

// Most mutations change one record and then repair the framing, or the checksums would stop them all.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, uint32_t seed) {
  std::vector<std::string> records = report::split_records(fuzz::Input(data, size).rest());
  if (records.empty() || seed % 16 == 0) return LLVMFuzzerMutate(data, size, most);
  report::mutate(records, seed);
  std::string file;
  record::append_preamble(file);
  for (const std::string_view bytes : records) {
    append_record(file, static_cast<record::RecordType>(bytes[0]), bytes.substr(1));
  }
  return file.copy(reinterpret_cast<char*>(data), most);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  record::Recording recording;
  try {
    recording = record::read_recording(fuzz::file_with(fuzz::Input(data, size).rest()));
  } catch (const InputError& refusal) {
    report::require_harmless(refusal.what());
    return 0;
  }
  report::Symbolizer symbolizer;
  const report::Report result = analyse(recording, report::Detail::kStacks, symbolizer);
  for (const report::Account& account : result.processes.front().accounts) {
    uint64_t sum = 0;
    for (const report::Part& part : account.parts) sum += part.bytes;
    fuzz::require(sum == account.bytes, "an account's parts add up");
  }
  report::render(result, size);
  return 0;
}
