#include "record/format.hpp"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

namespace tenure::record {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kHeadSize = sizeof(uint32_t) + sizeof(RecordType);
constexpr size_t kChecksumSize = sizeof(uint32_t);

void append_word(std::string& out, uint32_t word) { out.append(reinterpret_cast<const char*>(&word), sizeof word); }

uint32_t word_at(const char* bytes) {
  uint32_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

uint32_t checksum(std::string_view bytes) {
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

uint64_t take_varint(std::string_view& bytes) {
  const char* next = bytes.data();
  const uint64_t value = protozero::decode_varint(&next, next + bytes.size());
  bytes.remove_prefix(static_cast<size_t>(next - bytes.data()));
  return value;
}

}  // namespace

void append_preamble(std::string& out) {
  out += kMagic;
  append_word(out, kFormatVersion);
}

void append_record(std::string& out, RecordType type, std::string_view payload) {
  const size_t start = out.size();
  append_word(out, static_cast<uint32_t>(payload.size()));
  out += static_cast<char>(type);
  out += payload;
  append_word(out, checksum(std::string_view(out).substr(start)));
}

void append_change(std::string& out, uint64_t gap, const Reading& change) {
  uint64_t mask = 0;
  for (size_t bit = 0; bit < kReadingFields.size(); ++bit) mask |= uint64_t{change.*kReadingFields[bit] != 0} << bit;
  protozero::add_varint_to_buffer(&out, gap);
  protozero::add_varint_to_buffer(&out, mask);
  for (const auto field : kReadingFields) {
    const auto difference = static_cast<int64_t>(change.*field);
    if (difference) protozero::add_varint_to_buffer(&out, protozero::encode_zigzag64(difference));
  }
}

void for_each_change(std::string_view entries, const std::function<void(uint64_t, const Reading&)>& visit) {
  for (uint64_t index = 0; !entries.empty();) {
    index += take_varint(entries);
    Reading change;
    for (uint64_t mask = take_varint(entries); mask; mask &= mask - 1) {
      const auto difference = static_cast<uint64_t>(protozero::decode_zigzag64(take_varint(entries)));
      const auto bit = static_cast<size_t>(std::countr_zero(mask));
      if (bit < kReadingFields.size()) change.*kReadingFields[bit] = difference;
    }
    visit(index, change);
  }
}

SampleEncoder::SampleEncoder(Duration time) {
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(time).count();
  protozero::add_varint_to_buffer(&payload_, static_cast<uint64_t>(milliseconds));
}

void SampleEncoder::add(uint64_t series, const Reading& change) {
  if (change == Reading{}) return;
  append_change(payload_, series - last_series_, change);
  last_series_ = series;
}

Sample decode_sample(std::string_view payload) {
  constexpr uint64_t kCentury = uint64_t{100} * 365 * 24 * 3600 * 1000;
  const std::chrono::milliseconds time(std::min(take_varint(payload), kCentury));
  return {time, payload};
}

std::optional<Record> RecordStream::next() {
  if (!fill(kHeadSize)) return std::nullopt;
  const size_t length = word_at(&buffer_[position_]);
  damaged_ = length > kMaxRecordSize;
  if (damaged_ || !fill(kHeadSize + length + kChecksumSize)) return std::nullopt;
  const std::string_view covered(&buffer_[position_], kHeadSize + length);
  damaged_ = checksum(covered) != word_at(&buffer_[position_ + covered.size()]);
  if (damaged_) return std::nullopt;
  position_ += covered.size() + kChecksumSize;
  offset_ += covered.size() + kChecksumSize;
  return Record{static_cast<RecordType>(covered[kHeadSize - 1]), covered.substr(kHeadSize)};
}

bool RecordStream::fill(size_t bytes) {
  while (buffer_.size() - position_ < bytes) {
    buffer_.erase(0, position_);
    position_ = 0;
    const size_t held = buffer_.size();
    buffer_.resize(std::max<size_t>(bytes, 64 * kKiB));
    const ssize_t got = pread(descriptor_, &buffer_[held], buffer_.size() - held, static_cast<off_t>(offset_ + held));
    buffer_.resize(held + static_cast<size_t>(std::max<ssize_t>(got, 0)));
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
  }
  return true;
}

}  // namespace tenure::record
