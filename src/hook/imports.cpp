#include "hook/imports.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <atomic>
#include <span>

#include "base/cpu.hpp"
#include "base/modules.hpp"
#include "base/text.hpp"

namespace tenure::hook {
namespace {

using cpu::kPageSize;

uintptr_t page_of(uintptr_t address) { return address & ~(kPageSize - 1); }

void add_slots(const dl_phdr_info& module, std::string_view symbol, std::vector<CallSlot>& slots) {
  uintptr_t tags[DT_NUM] = {};
  uintptr_t locked_from = 0;
  uintptr_t locked_to = 0;
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    const uintptr_t start = module.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO) {
      locked_from = page_of(start);
      locked_to = page_of(start + segment.p_memsz);
    }
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(start); entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag < DT_NUM) tags[entry->d_tag] = entry->d_un.d_val;
    }
  }
  // The loader makes these absolute, except where it cannot write them.
  const auto table = [&](int tag) { return tags[tag] + (tags[tag] < module.dlpi_addr ? module.dlpi_addr : 0); };
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(table(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(table(DT_STRTAB));
  for (const auto& [list, size] : {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
    const std::span relocations(reinterpret_cast<const Elf64_Rela*>(table(list)), tags[size] / sizeof(Elf64_Rela));
    for (const Elf64_Rela& relocation : relocations) {
      if (!cpu::is_import_relocation(ELF64_R_TYPE(relocation.r_info))) continue;
      const Elf64_Sym& named = symbols[ELF64_R_SYM(relocation.r_info)];
      if (names + named.st_name != symbol) continue;
      const uintptr_t slot = module.dlpi_addr + relocation.r_offset;
      const uintptr_t definition = named.st_shndx == SHN_UNDEF ? 0 : module.dlpi_addr + named.st_value;
      slots.push_back({module.dlpi_name, reinterpret_cast<void**>(slot), slot >= locked_from && slot < locked_to,
                       reinterpret_cast<void*>(definition)});
    }
  }
}

}  // namespace

void* symbol_in(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  void* found = handle ? dlsym(handle, symbol) : nullptr;
  if (handle) dlclose(handle);
  dlerror();
  return found;
}

std::vector<std::string> libraries_named(std::string_view part) {
  std::vector<std::string> paths = loaded_libraries();
  std::erase_if(paths, [&](const std::string& path) { return file_name(path).find(part) == std::string_view::npos; });
  return paths;
}

std::vector<CallSlot> call_slots(std::string_view symbol) {
  std::vector<CallSlot> slots;
  auto search = [&](const dl_phdr_info& module) { add_slots(module, symbol, slots); };
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* context) {
        (*static_cast<decltype(search)*>(context))(*module);
        return 0;
      },
      &search);
  return slots;
}

void redirect(const CallSlot& slot, void* function) {
  if (!slot.module.empty() && !dlopen(slot.module.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    throw RedirectError(strf("{} was unloaded while its calls were being redirected", slot.module));
  }
  void* page = reinterpret_cast<void*>(page_of(reinterpret_cast<uintptr_t>(slot.address)));
  if (slot.read_only && mprotect(page, kPageSize, PROT_READ | PROT_WRITE) != 0) {
    throw RedirectError(strf("the calls of {} cannot be redirected: {}", slot.module, errno_text(errno)));
  }
  std::atomic_ref(*slot.address).store(function);
  if (slot.read_only) mprotect(page, kPageSize, PROT_READ);
}

}  // namespace tenure::hook
