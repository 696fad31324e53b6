// The formats are PE/COFF, the metadata of ECMA-335, and Portable PDB 1.0.
#include "runtimes/dotnet/pdb.hpp"

#include <fcntl.h>
#include <zlib.h>

#include <bit>
#include <cstring>
#include <stdexcept>

#include "base/files.hpp"

namespace tenure::runtimes::dotnet {
namespace {

constexpr size_t kLargestPdb = size_t{64} << 20;

// Each call throws std::out_of_range past the end.
class Bytes {
 public:
  explicit Bytes(std::string_view bytes, size_t from = 0) : rest_(bytes.substr(from)) {}

  bool empty() const { return rest_.empty(); }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_ = rest_.substr(count);
    return taken;
  }

  uint64_t number(size_t width) {
    uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }

  uint32_t compressed() {
    const auto first = static_cast<uint32_t>(number(1));
    const size_t more = first < 0x80 ? 0 : first < 0xc0 ? 1 : 3;
    uint32_t value = first & (more ? 0x3f : 0x7f);
    for (const char byte : take(more)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

  // The sign is the lowest bit.
  int64_t compressed_signed() {
    const size_t before = rest_.size();
    const uint32_t value = compressed();
    const size_t width = before - rest_.size();
    return int64_t{value >> 1} - (value & 1 ? int64_t{1} << (width == 1 ? 6 : width == 2 ? 13 : 28) : 0);
  }

  std::string_view padded_name() {
    const std::string_view name = rest_.substr(0, rest_.find('\0'));
    take((name.size() + 4) & ~size_t{3});
    return name;
  }

 private:
  std::string_view rest_;
};

std::string_view stream_in(std::string_view pdb, std::string_view wanted) {
  Bytes root(pdb, 12);
  root.take(root.number(4) + 2);
  for (uint64_t left = root.number(2); left > 0; --left) {
    const uint64_t offset = root.number(4);
    const uint64_t size = root.number(4);
    if (root.padded_name() == wanted) return pdb.substr(offset, size);
  }
  return {};
}

class Tables {
 public:
  explicit Tables(std::string_view pdb) : blobs_(stream_in(pdb, "#Blob")) {
    constexpr int kDocumentTable = 0x30;
    Bytes header(stream_in(pdb, "#~"), 6);
    const uint64_t wide_heaps = header.number(2);
    const uint64_t present = header.number(8);
    header.take(8);
    // The tables of documents and of methods come first.
    if (present << (62 - kDocumentTable) != uint64_t{3} << 62) throw std::out_of_range("no lines");
    const uint64_t documents = header.number(4);
    const uint64_t methods = header.number(4);
    header.take(4 * static_cast<size_t>(std::popcount(present) - 2));
    blob_width_ = wide_heaps & 4 ? 4 : 2;
    document_width_ = documents > UINT16_MAX ? 4 : 2;
    document_row_ = 2 * (blob_width_ + (wide_heaps & 2 ? 4 : 2));
    documents_ = header.take(documents * document_row_);
    methods_ = header.take(methods * (document_width_ + blob_width_));
  }

  std::optional<SourceLine> line_at(uint32_t method, uint32_t il_offset) const {
    Bytes row(methods_, (method - size_t{1}) * (document_width_ + blob_width_));
    uint64_t document = row.number(document_width_);
    Bytes points(blob(row.number(blob_width_)));
    points.compressed();  // the signature of its locals
    if (!document) document = points.compressed();
    uint64_t found_document = 0;
    int64_t line = 0;
    uint64_t offset = 0;
    for (bool is_first = true; !points.empty(); is_first = false) {
      const uint32_t advance = points.compressed();
      if (advance == 0 && !is_first) {
        document = points.compressed();
        continue;
      }
      offset += advance;
      if (offset > il_offset) break;
      const uint32_t lines = points.compressed();
      const uint32_t columns = points.compressed();
      if (lines == 0 && columns == 0) continue;  // the compiler's own code
      line += found_document ? points.compressed_signed() : points.compressed();
      points.compressed();
      found_document = document;
    }
    if (!found_document) return std::nullopt;
    return SourceLine{path_of(found_document), static_cast<uint32_t>(line)};
  }

 private:
  std::string_view blob(uint64_t index) const {
    Bytes bytes(blobs_, index);
    return bytes.take(bytes.compressed());
  }

  std::string path_of(uint64_t document) const {
    constexpr size_t kLongestPath = 4096;
    Bytes parts(blob(Bytes(documents_, (document - 1) * document_row_).number(blob_width_)));
    const char separator = parts.take(1).front();
    std::string path(blob(parts.compressed()));
    while (!parts.empty() && path.size() < kLongestPath)
      path.append(separator ? 1 : 0, separator).append(blob(parts.compressed()));
    return path;
  }

  std::string_view blobs_, documents_, methods_;
  size_t blob_width_, document_width_, document_row_;
};

std::string read_at(const Descriptor& file, uint64_t offset, size_t count) {
  std::string bytes(std::min(count, kLargestPdb), '\0');
  const ssize_t got = pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

std::string debug_directory(const Descriptor& file) {
  constexpr size_t kSectionSize = 40;
  constexpr uint64_t kMagicOf64Bits = 0x20b;
  const std::string start = read_at(file, 0, 4096);
  const auto at = [&](uint64_t offset, size_t width) { return Bytes(start, offset).number(width); };
  const uint64_t header = at(0x3c, 4);
  const uint64_t optional = header + 24;
  const uint64_t entry = optional + (at(optional, 2) == kMagicOf64Bits ? 160 : 144);
  uint64_t section = optional + at(header + 20, 2);
  for (uint64_t left = at(header + 6, 2); left > 0; --left, section += kSectionSize) {
    const uint64_t inside = at(entry, 4) - at(section + 12, 4);
    if (inside < at(section + 16, 4)) return read_at(file, at(section + 20, 4) + inside, at(entry + 4, 4));
  }
  return {};
}

std::string inflated(std::string embedded) {
  std::string pdb(std::min<size_t>(Bytes(embedded, 4).number(4), kLargestPdb), '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(embedded.data() + 8),
                  .avail_in = static_cast<uInt>(embedded.size() - 8),
                  .next_out = reinterpret_cast<Bytef*>(pdb.data()),
                  .avail_out = static_cast<uInt>(pdb.size())};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return {};
  const bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  return is_whole ? pdb : "";
}

}  // namespace

std::string read_pdb_of(const std::string& assembly) try {
  constexpr uint64_t kReference = 2;
  constexpr uint64_t kEmbedded = 17;
  constexpr size_t kIdSize = 16;
  const auto beside = [&] {
    return read_file(assembly.substr(0, assembly.rfind('.')) + ".pdb", kLargestPdb).value_or("");
  };
  const Descriptor file(open(assembly.c_str(), O_RDONLY | O_CLOEXEC));
  // A single-file program has its assemblies inside.
  if (!file) return beside();
  const std::string directory = debug_directory(file);
  for (Bytes entries(directory); !entries.empty();) {
    Bytes entry(entries.take(28), 12);
    const uint64_t kind = entry.number(4);
    const uint64_t size = entry.number(4);
    entry.take(4);
    if (kind == kEmbedded) return inflated(read_at(file, entry.number(4), size));
    if (kind != kReference) continue;
    const std::string id = read_at(file, entry.number(4) + 4, kIdSize);
    if (std::string pdb = beside(); pdb.starts_with("BSJB") && stream_in(pdb, "#Pdb").starts_with(id)) return pdb;
  }
  return {};
} catch (const std::out_of_range&) {
  return {};
}

std::optional<SourceLine> line_in(std::string_view pdb, uint32_t method_token, uint32_t il_offset) try {
  if (pdb.empty()) return std::nullopt;
  return Tables(pdb).line_at(method_token & 0xffffff, il_offset);
} catch (const std::out_of_range&) {
  return std::nullopt;
}

}  // namespace tenure::runtimes::dotnet
