#include "base/glibc_variables.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/files.hpp"
#include "base/loader_list.hpp"

namespace tenure {
namespace {

template <class Value>
bool read_at(const Descriptor& file, uint64_t offset, Value& value) {
  return pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

bool has_name(const Descriptor& file, uint64_t offset, std::string_view name) {
  std::array<char, 64> text{};
  return pread(file.get(), text.data(), text.size() - 1, static_cast<off_t>(offset)) > 0 && text.data() == name;
}

// From the file of the library that has `address`, unless that was replaced after it was loaded.
void* unexported_variable(const void* address, std::string_view name, size_t size) {
  const LoadedModule module = loaded_module_at(address);
  const Descriptor file(module.name ? open(module.name, O_RDONLY | O_CLOEXEC) : -1);
  // With the build id.
  struct {
    Elf64_Ehdr header;
    char rest[960];
  } head;
  if (!file || !read_at(file, 0, head) ||
      std::memcmp(&head, reinterpret_cast<const void*>(module.begin), sizeof head) != 0)  // NOLINT: it has no padding
    return nullptr;
  const auto read_section = [&](size_t index, Elf64_Shdr& section) {
    return read_at(file, head.header.e_shoff + index * sizeof section, section);
  };
  Elf64_Shdr table, texts;
  for (size_t index = head.header.e_shnum; index > 0 && read_section(index - 1, table); --index) {
    if (table.sh_type != SHT_SYMTAB || !read_section(table.sh_link, texts)) continue;
    std::array<Elf64_Sym, 128> symbols;
    for (uint64_t at = 0; at < table.sh_size; at += sizeof symbols) {
      symbols = {};
      const size_t bytes = std::min<uint64_t>(sizeof symbols, table.sh_size - at);
      if (pread(file.get(), symbols.data(), bytes, static_cast<off_t>(table.sh_offset + at)) <= 0) return nullptr;
      for (const Elf64_Sym& symbol : symbols) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size == size &&
            has_name(file, texts.sh_offset + symbol.st_name, name))
          return reinterpret_cast<void*>(module.load_offset + symbol.st_value);
      }
    }
    break;
  }
  return nullptr;
}

}  // namespace

void* glibc_variable(const char* name, size_t bytes) {
  void* variable = dlvsym(RTLD_DEFAULT, name, "GLIBC_PRIVATE");
  if (variable) return variable;
  // Before glibc 2.34 they are in libpthread, as this function is.
  const int host_errno = errno;
  variable = unexported_variable(dlvsym(RTLD_DEFAULT, "__pthread_get_minstack", "GLIBC_PRIVATE"), name, bytes);
  dlerror();
  errno = host_errno;
  return variable;
}

}  // namespace tenure
