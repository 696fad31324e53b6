#include "record/request.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/files.hpp"

namespace tenure::record {
namespace {

// Each kind of suspect has a field of its own, from kSuspect on.
enum Field : uint8_t { kTicket = 1, kStanding, kKeys, kOwn, kSuspect = 8 };
constexpr uint32_t kLastSuspect = kSuspect + static_cast<uint32_t>(Suspect::Kind::kEarlierBlocks);

}  // namespace

std::string encode(const Request& request) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  writer.add_uint64(kTicket, request.ticket);
  writer.add_bool(kStanding, request.is_standing);
  writer.add_bool(kKeys, request.wants_keys);
  for (const std::string& name : request.own) writer.add_string(kOwn, name);
  for (const auto& [kind, series] : request.suspects)
    writer.add_packed_uint32(kSuspect + static_cast<uint32_t>(kind), series.begin(), series.end());
  return bytes;
}

std::optional<Request> decode_request(std::string_view bytes) try {
  using enum protozero::pbf_wire_type;
  Request request;
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    const uint32_t field = reader.tag();
    if (reader.wire_type() == varint) {
      const uint64_t value = reader.get_uint64();
      if (field == kTicket) request.ticket = value;
      if (field == kStanding) request.is_standing = value;
      if (field == kKeys) request.wants_keys = value;
    } else if (reader.wire_type() == length_delimited && field == kOwn) {
      request.own.push_back(reader.get_string());
    } else if (reader.wire_type() == length_delimited && field >= kSuspect && field <= kLastSuspect) {
      const auto series = reader.get_packed_uint32();
      request.suspects.push_back({static_cast<Suspect::Kind>(field - kSuspect), {series.begin(), series.end()}});
    } else {
      reader.skip();
    }
  }
  return request;
} catch (const protozero::exception&) {
  return std::nullopt;
}

bool leave_request(const std::string& recording_file, const Request& request) {
  const std::string path = recording_file + std::string(kRequestSuffix);
  std::string draft = path + "-XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return false;
  // Root may ask the process of another user, who must be able to read it.
  const bool is_left = fchmod(file.get(), 0644) == 0 && write_all(file.get(), encode(request)) &&
                       std::rename(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (!is_left) unlink(draft.c_str());
  errno = error;
  return is_left;
}

}  // namespace tenure::record
