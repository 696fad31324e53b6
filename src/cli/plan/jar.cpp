#include "cli/plan/jar.hpp"

#include <sys/mman.h>
#include <zlib.h>

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/plan/engine_child.hpp"
#include "model/header_reader.hpp"

namespace tenure::cli {
namespace {

constexpr uint64_t kWindow = 64 * kKiB;
constexpr size_t kRecordBytes = 46;  // of an entry in the directory, before its name
constexpr uint64_t kDeflated = 8;

uint64_t field(std::string_view record, size_t offset, size_t bytes) {
  uint64_t value = 0;
  std::memcpy(&value, record.data() + offset, bytes);
  return value;
}

// ONNX Runtime's archive has a few hundred entries, so its directory lies within the last window.
std::string directory_record(const std::string& path, std::string_view entry) {
  model::HeaderReader reader(path);
  const uint64_t length = std::min(reader.file_size(), kWindow);
  reader.skip(reader.file_size() - length);
  const std::string_view tail = reader.take(length);
  const size_t name = tail.rfind(entry);
  if (name == std::string_view::npos || name < kRecordBytes || tail.substr(name - kRecordBytes, 4) != "PK\x01\x02") {
    throw InputError(strf("it has no {}", entry));
  }
  return std::string(tail.substr(name - kRecordBytes, kRecordBytes));
}

void unpack(const std::string& path, std::string_view record, int file) {
  model::HeaderReader reader(path);
  reader.skip(std::min(field(record, 42, 4) + 26, reader.file_size()));
  const uint64_t name_bytes = reader.integer(2);
  const uint64_t extra_bytes = reader.integer(2);
  reader.take(name_bytes);
  reader.take(extra_bytes);
  z_stream stream{};
  inflateInit2(&stream, -MAX_WBITS);
  std::string plain(kWindow, '\0');
  for (uint64_t left = field(record, 20, 4); left > 0;) {
    const std::string_view packed = reader.take(std::min(left, kWindow));
    left -= packed.size();
    if (field(record, 10, 2) != kDeflated) {
      write_all(file, packed);
      continue;
    }
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
    stream.avail_in = static_cast<uInt>(packed.size());
    do {
      stream.next_out = reinterpret_cast<Bytef*>(plain.data());
      stream.avail_out = kWindow;
      if (inflate(&stream, Z_NO_FLUSH) == Z_DATA_ERROR) throw InputError("it is corrupt");
      write_all(file, {plain.data(), kWindow - stream.avail_out});
    } while (stream.avail_out == 0 && stream.total_out < field(record, 24, 4));
  }
  inflateEnd(&stream);
}

}  // namespace

std::string unpack_from_jar(const std::string& path, std::string_view entry) {
  try {
    const int file = memfd_create("libonnxruntime.so", MFD_CLOEXEC);
    unpack(path, directory_record(path, entry), file);
    return strf("/proc/self/fd/{}", file);
  } catch (const InputError& error) {
    throw EngineFailure(strf("could not be unpacked: {}", error.what()));
  }
}

}  // namespace tenure::cli
