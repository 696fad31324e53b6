#include "hook/imports.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <span>

#include <sched.h>
#include <unistd.h>
#include <algorithm>
#include "base/cpu.hpp"
#include "base/loader_list.hpp"
#include "base/modules.hpp"
#include "base/system.hpp"
#include "base/text.hpp"

namespace tenure::hook {
namespace {

using cpu::page_size;

uintptr_t page_of(uintptr_t address) { return address & ~(page_size() - 1); }

// What a module's dynamic section says about its imports.
class Imports {
 public:
  Imports(uintptr_t load_offset, const Elf64_Dyn* dynamic) : load_offset_(load_offset) {
    for (; dynamic && dynamic->d_tag != DT_NULL; ++dynamic) {
      if (dynamic->d_tag < DT_NUM) tags_[dynamic->d_tag] = dynamic->d_un.d_val;
    }
  }

  // Calls `visit` with each one's name, slot, the module's own definition or null, and whether it is bound lazily.
  template <class Visit>
  void for_each(Visit visit, bool with_pointers = false) const {
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(table(DT_SYMTAB));
    const auto* names = reinterpret_cast<const char*>(table(DT_STRTAB));
    for (const auto& [list, size] : {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
      const std::span relocations(reinterpret_cast<const Elf64_Rela*>(table(list)), tags_[size] / sizeof(Elf64_Rela));
      for (const Elf64_Rela& relocation : relocations) {
        const uint64_t type = ELF64_R_TYPE(relocation.r_info);
        if (!cpu::is_import_relocation(type) && !(with_pointers && cpu::is_pointer_relocation(type))) continue;
        const Elf64_Sym& named = symbols[ELF64_R_SYM(relocation.r_info)];
        const uintptr_t definition = named.st_shndx == SHN_UNDEF ? 0 : load_offset_ + named.st_value;
        visit(names + named.st_name, load_offset_ + relocation.r_offset, reinterpret_cast<void*>(definition),
              list == DT_JMPREL);
      }
    }
  }

 private:
  // The loader makes these absolute, except where it cannot write them.
  uintptr_t table(int tag) const { return tags_[tag] + (tags_[tag] < load_offset_ ? load_offset_ : 0); }

  const uintptr_t load_offset_;
  uintptr_t tags_[DT_NUM] = {};
};

bool is_data(const dl_phdr_info& module, uintptr_t address) {
  return std::ranges::any_of(std::span(module.dlpi_phdr, module.dlpi_phnum), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_W) &&
           address - (module.dlpi_addr + segment.p_vaddr) < segment.p_memsz;
  });
}

template <class IsWanted>
void add_slots(const dl_phdr_info& module, IsWanted is_wanted, bool with_pointers, std::vector<CallSlot>& slots) {
  const Elf64_Dyn* dynamic = nullptr;
  uintptr_t locked_from = 0;
  uintptr_t locked_to = 0;
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    const uintptr_t start = module.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO) {
      locked_from = page_of(start);
      locked_to = page_of(start + segment.p_memsz);
    }
    if (segment.p_type == PT_DYNAMIC) dynamic = reinterpret_cast<const Elf64_Dyn*>(start);
  }
  Imports(module.dlpi_addr, dynamic)
      .for_each(
          [&](const char* symbol, uintptr_t slot, void* definition, bool is_lazy) {
            if (!is_wanted(symbol) || slot % sizeof(void*) != 0 || !is_data(module, slot)) return;
            slots.push_back({module.dlpi_name, reinterpret_cast<void**>(slot), slot >= locked_from && slot < locked_to,
                             definition, symbol, is_lazy});
          },
          with_pointers);
}

}  // namespace

OpenModule open_loaded(const std::string& module) {
  return {dlopen(module.empty() ? nullptr : module.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose};
}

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
  std::vector<CallSlot> slots = call_slots_with_prefix(symbol);
  std::erase_if(slots, [&](const CallSlot& slot) { return slot.symbol != symbol; });
  return slots;
}

std::vector<CallSlot> call_slots_with_prefix(std::string_view prefix) {
  std::vector<CallSlot> slots;
  for_each_module([&](const dl_phdr_info& module) {
    add_slots(
        module, [&](const char* symbol) { return std::strncmp(symbol, prefix.data(), prefix.size()) == 0; }, false,
        slots);
    return false;
  });
  return slots;
}

std::vector<CallSlot> slots_in(std::string_view module_name, const std::function<bool(const char*)>& is_wanted) {
  std::vector<CallSlot> slots;
  for_each_module([&](const dl_phdr_info& module) {
    if (module.dlpi_name == module_name) add_slots(module, is_wanted, true, slots);
    return module.dlpi_name == module_name;
  });
  return slots;
}

uint64_t load_count() {
  uint64_t count = 0;
  for_each_module([&](const dl_phdr_info& module) {
    count = module.dlpi_adds;
    return true;
  });
  return count;
}

const void* own_function_behind(const void* slot) noexcept {
  const LoadedModule found = loaded_module_at(slot);
  const void* function = nullptr;
  Imports(found.load_offset, static_cast<const Elf64_Dyn*>(found.dynamic_section))
      .for_each([&](const char*, uintptr_t one, void* own, bool) {
        if (one == reinterpret_cast<uintptr_t>(slot)) function = own;
      });
  return function;
}

// Two threads must not unlock and lock one page. The agent and the library both export this, and so share it. It holds
// a process id, so that a forked child does not wait for its parent's thread.
extern "C" {
[[gnu::visibility("default")]] constinit std::atomic<pid_t> tenure_private_page_writer = 0;
}

bool overwrite(const CallSlot& slot, void* function) noexcept {
  // The caller's plain load of the slot must not overtake what the hook then reads.
  if (!cpu::kOrdersLoads) system::fence_all_threads();
  void* page = reinterpret_cast<void*>(page_of(reinterpret_cast<uintptr_t>(slot.address)));
  for (const pid_t process = getpid(); tenure_private_page_writer.exchange(process) == process;) sched_yield();
  const bool is_writable = !slot.read_only || mprotect(page, page_size(), PROT_READ | PROT_WRITE) == 0;
  if (is_writable) std::atomic_ref(*slot.address).store(function);
  if (is_writable && slot.read_only) mprotect(page, page_size(), PROT_READ);
  tenure_private_page_writer = 0;
  return is_writable;
}

CallSlot slot_at(void* const* address) {
  CallSlot slot{module_at(address).value_or(Module{}).loaded_as, const_cast<void**>(address), false, nullptr};
  const auto place = reinterpret_cast<uintptr_t>(address);
  for_each_module([&](const dl_phdr_info& module) {
    for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      const uintptr_t start = module.dlpi_addr + segment.p_vaddr;
      if (place < start || place >= start + segment.p_memsz) continue;
      slot.read_only |= segment.p_type == PT_GNU_RELRO ? place < page_of(start + segment.p_memsz)
                                                       : segment.p_type == PT_LOAD && !(segment.p_flags & PF_W);
    }
    return false;
  });
  return slot;
}

void redirect(const CallSlot& slot, void* function) {
  if (!slot.module.empty() && !dlopen(slot.module.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    throw RedirectError(strf("{} was unloaded while its calls were being redirected", slot.module));
  }
  if (!overwrite(slot, function))
    throw RedirectError(strf("the calls of {} cannot be redirected: {}", slot.module, errno_text(errno)));
}

}  // namespace tenure::hook
