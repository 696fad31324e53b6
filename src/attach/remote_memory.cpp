#include "attach/remote_memory.hpp"

#include <elf.h>
#include <fcntl.h>

#include <map>

namespace tenure::attach {
namespace {

// The process could make a table go on for ever.
constexpr size_t kLongestList = 4096;
constexpr uint64_t kLongestCode = 64 << 20;

struct Module {
  uintptr_t load_offset = 0;
  std::vector<Elf64_Phdr> segments;
};

Module module_at(const RemoteMemory& memory, uintptr_t base) {
  const auto header = memory.value_at<Elf64_Ehdr>(base);
  Module module{header.e_type == ET_DYN ? base : 0};
  for (size_t at = 0; header.e_ident[EI_CLASS] == ELFCLASS64 && at < header.e_phnum; ++at)
    module.segments.push_back(memory.value_at<Elf64_Phdr>(base + header.e_phoff + at * sizeof(Elf64_Phdr)));
  return module;
}

// The loader makes these absolute, except where it cannot write them.
std::map<Elf64_Sxword, uintptr_t> tables_of(const RemoteMemory& memory, const Module& module) {
  std::map<Elf64_Sxword, uintptr_t> tables;
  for (const Elf64_Phdr& segment : module.segments) {
    for (size_t at = 0; segment.p_type == PT_DYNAMIC && at < kLongestList; ++at) {
      const auto entry = memory.value_at<Elf64_Dyn>(module.load_offset + segment.p_vaddr + at * sizeof(Elf64_Dyn));
      if (entry.d_tag == DT_NULL) break;
      tables[entry.d_tag] = entry.d_un.d_ptr + (entry.d_un.d_ptr < module.load_offset ? module.load_offset : 0);
    }
  }
  return tables;
}

}  // namespace

RemoteMemory::RemoteMemory(const Process& process)
    : file_(open(proc::path_of(process.pid(), "mem").c_str(), O_RDWR | O_CLOEXEC)) {}

std::string RemoteMemory::read(uintptr_t address, size_t bytes) const {
  std::string contents(bytes, '\0');
  const ssize_t got = pread(file_.get(), contents.data(), bytes, static_cast<off_t>(address));
  contents.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return contents;
}

std::string RemoteMemory::text_at(uintptr_t address) const {
  const std::string bytes = read(address, 512);
  return bytes.substr(0, bytes.find('\0'));
}

bool RemoteMemory::write(uintptr_t address, std::string_view bytes) const {
  return pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes);
}

// Through the GNU hash table.
uintptr_t RemoteMemory::function(uintptr_t base, std::string_view name) const {
  struct Header {
    uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  const Module module = module_at(*this, base);
  auto tables = tables_of(*this, module);
  const auto header = value_at<Header>(tables[DT_GNU_HASH]);
  if (header.buckets == 0) return 0;
  uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
  const uintptr_t buckets = tables[DT_GNU_HASH] + sizeof header + header.filter_words * sizeof(uint64_t);
  const uintptr_t chains = buckets + header.buckets * sizeof(uint32_t);
  const auto first = value_at<uint32_t>(buckets + hash % header.buckets * sizeof(uint32_t));
  for (size_t index = first; index >= header.first_symbol && index < first + kLongestList; ++index) {
    const auto symbol = value_at<Elf64_Sym>(tables[DT_SYMTAB] + index * sizeof(Elf64_Sym));
    if (symbol.st_shndx != SHN_UNDEF && text_at(tables[DT_STRTAB] + symbol.st_name) == name)
      return module.load_offset + symbol.st_value;
    if (value_at<uint32_t>(chains + (index - header.first_symbol) * sizeof(uint32_t)) & 1) break;
  }
  return 0;
}

uintptr_t RemoteMemory::find_in_code(uintptr_t base, std::string_view bytes) const {
  constexpr size_t kPiece = 64 << 10;
  const Module module = module_at(*this, base);
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
    const uintptr_t end = module.load_offset + segment.p_vaddr + std::min(segment.p_filesz, kLongestCode);
    for (uintptr_t at = module.load_offset + segment.p_vaddr; at < end; at += kPiece) {
      const size_t found = read(at, std::min(kPiece + bytes.size(), end - at)).find(bytes);
      if (found != std::string::npos) return at + found;
    }
  }
  return 0;
}

}  // namespace tenure::attach
