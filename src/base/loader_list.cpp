// The loader changes its list under a lock that must not be taken here: a thread may hold that while it waits for the
// caller, as Python's does for the interpreter's lock. So the list is read through the kernel, and what it had is kept.
// A kept module is believed for as long as its first bytes are still there.
#include "base/loader_list.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "base/cpu.hpp"
#include "base/stack.hpp"
#include "base/system.hpp"

namespace tenure {
namespace {

// glibc's dl_find_object, which older headers lack.
struct FoundObject {
  uint64_t flags;
  uintptr_t begin, end;
  const link_map* map;
  uintptr_t unwind_index;
  uint64_t reserved[7];
};

}  // namespace

extern "C" [[gnu::weak, gnu::visibility("default")]] int tenure_find_object(const void*, void*) noexcept
    __asm__("_dl_find_object");

namespace {

// The ELF header, the table of segments and the build id.
using Head = std::array<uint64_t, 128>;

struct Kept {
  LoadedModule module;
  uint64_t head_hash;           // zero for the program, which stays
  std::atomic<uintptr_t> size;  // zero until it is written, and once it is gone
};

struct Store {
  std::array<Kept, 8192> kept;
  std::array<char, 512 << 10> names;
  std::atomic<size_t> kept_taken, names_taken;
};

// Null if the system refuses. A newer glibc never needs it.
Store* store() {
  static constinit std::atomic<Store*> mapped = nullptr;
  if (Store* none = nullptr; !mapped) {
    const int host_errno = errno;
    auto* fresh = static_cast<Store*>(system::map_pages(sizeof(Store)));
    if (fresh && !mapped.compare_exchange_strong(none, fresh)) system::unmap_pages(fresh, sizeof(Store));
    errno = host_errno;
  }
  return mapped;
}

// Every module up to this entry of the list is kept. A torn pair fails the check, and the list is read again.
constinit std::atomic<const link_map*> last_read = nullptr;
constinit std::atomic<uint64_t> last_read_hash = 0;

// Where the kernel will not copy, a library that is unloaded at this very moment could still fault.
bool copy_safely(const void* from, void* to, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(from);
  if (const size_t copied = system::read_memory(address, to, bytes)) return copied == bytes;
  const auto is_readable = [](uintptr_t at) { return system::is_readable(reinterpret_cast<const void*>(at & ~3UL)); };
  if (!is_readable(address) || !is_readable(address + bytes - 1)) return false;
  std::memcpy(to, from, bytes);
  return true;
}

std::optional<link_map> entry_at(const link_map* address) {
  link_map entry{};
  return address && copy_safely(address, &entry, sizeof entry) ? std::optional(entry) : std::nullopt;
}

uint64_t hash_of(const Head& head) {
  uint64_t hash = 0;
  for (const uint64_t word : head) hash = std::rotl(hash, 5) ^ word;
  return mix(0, hash) | 1;
}

uint64_t hash_of(const link_map* address, const link_map& entry) {
  const uint64_t place = mix(reinterpret_cast<uintptr_t>(address), entry.l_addr);
  return mix(mix(place, reinterpret_cast<uintptr_t>(entry.l_ld)), reinterpret_cast<uintptr_t>(entry.l_name));
}

std::span<Kept> all_kept() {
  Store* all = store();
  return all ? std::span(all->kept.data(), std::min(all->kept_taken.load(), all->kept.size())) : std::span<Kept>();
}

// The address may now be a JIT's, and the old module's start somebody's memory that comes and goes.
bool is_still_there(const Kept& one) {
  Head head;
  return !one.head_hash || (copy_safely(reinterpret_cast<const void*>(one.module.begin), &head, sizeof head) &&
                            hash_of(head) == one.head_hash);
}

LoadedModule find_kept(uintptr_t address) {
  for (Kept& one : all_kept()) {
    const uintptr_t size = one.size.load(std::memory_order_acquire);
    if (!size || address - one.module.begin >= size) continue;
    if (is_still_there(one)) return one.module;
    one.size = 0;
    last_read = nullptr;
  }
  return {};
}

// The loader's own copy goes with the module, which may come back to the same place. Null if there is no room.
const char* keep_name(Store& all, const char* name) {
  size_t length = 0;
  for (char piece[64]; length < PATH_MAX;) {
    const size_t bytes = sizeof piece - reinterpret_cast<uintptr_t>(name + length) % sizeof piece;
    if (!copy_safely(name + length, piece, bytes)) return nullptr;
    const size_t letters = strnlen(piece, bytes);
    length += letters;
    if (letters < bytes) break;
  }
  const size_t at = all.names_taken.fetch_add(length + 1);
  if (at + length >= all.names.size()) return nullptr;
  return !length || copy_safely(name, &all.names[at], length) ? &all.names[at] : nullptr;
}

LoadedModule describe(const link_map& entry, std::span<const ElfW(Phdr)> segments) {
  LoadedModule module{.begin = UINTPTR_MAX, .load_offset = entry.l_addr};
  for (const ElfW(Phdr) & segment : segments) {
    const uintptr_t start = entry.l_addr + segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC) module.dynamic_section = reinterpret_cast<const void*>(start);
    if (segment.p_type == PT_GNU_EH_FRAME) module.unwind_index = start;
    if (segment.p_type != PT_LOAD) continue;
    module.begin = std::min(module.begin, start & -cpu::page_size());
    module.end = std::max(module.end, start + segment.p_memsz);
  }
  if (module.dynamic_section == entry.l_ld) module.name = entry.l_name;
  return module;
}

// A library's header lies at its load offset. patchelf moves the table of segments away from it.
LoadedModule describe_library(const link_map& entry, const Head& head) {
  ElfW(Ehdr) header;
  std::memcpy(&header, &head, sizeof header);
  std::array<ElfW(Phdr), 20> table;
  const std::span segments(table.data(), std::min<size_t>(header.e_phnum, table.size()));
  const bool is_read =
      !std::memcmp(header.e_ident, ELFMAG, SELFMAG) &&
      copy_safely(reinterpret_cast<const void*>(entry.l_addr + header.e_phoff), table.data(), segments.size_bytes());
  return is_read ? describe(entry, segments) : LoadedModule{};
}

// False if there is no room. `found` is then the module itself, if it has that address.
bool keep(const link_map& entry, uintptr_t address, LoadedModule& found) {
  LoadedModule module;
  Head head;
  if (!entry.l_prev) {
    module = describe(entry, {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)});
  } else if (copy_safely(reinterpret_cast<const void*>(entry.l_addr), &head, sizeof head)) {
    module = describe_library(entry, head);
  }
  if (!module.name || find_kept(module.begin).name) return true;
  Store* all = store();
  const char* name = all ? keep_name(*all, module.name) : nullptr;
  const size_t at = name ? all->kept_taken++ : 0;
  if (!name || at >= all->kept.size()) {
    if (address >= module.begin && address < module.end) found = module;
    return false;
  }
  module.name = name;
  all->kept[at].module = module;
  all->kept[at].head_hash = entry.l_prev ? hash_of(head) : 0;
  all->kept[at].size = module.end - module.begin;
  return true;
}

// The entry after the last that was read, or the first if that one has left the list.
const link_map* first_unread() {
  const link_map* last = last_read;
  const std::optional<link_map> entry = entry_at(last);
  const bool is_listed =
      entry && hash_of(last, *entry) == last_read_hash && entry_at(entry->l_prev).value_or(link_map{}).l_next == last;
  return is_listed ? entry->l_next : _r_debug.r_map;
}

// False if the list changed meanwhile.
[[gnu::noinline]] bool read_list(const link_map* next, uintptr_t address, LoadedModule& found) {
  bool has_room = true;
  for (const link_map* previous = nullptr; next;) {
    const std::optional<link_map> entry = entry_at(next);
    if (!entry || (previous && entry->l_prev != previous)) return false;
    has_room &= keep(*entry, address, found);
    if (has_room) {
      last_read = next;
      last_read_hash = hash_of(next, *entry);
    }
    previous = std::exchange(next, entry->l_next);
  }
  return true;
}

}  // namespace

LoadedModule listed_module_at(const void* address) {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  LoadedModule found = find_kept(wanted);
  for (int attempt = 0; !found.name && attempt < 4; ++attempt) {
    const link_map* next = first_unread();
    const bool is_whole = !next || read_list(next, wanted, found);
    // Another thread may have done the reading.
    if (!found.name) found = find_kept(wanted);
    if (is_whole) break;
  }
  return found;
}

LoadedModule loaded_module_at(const void* address) {
  if (!tenure_find_object) return listed_module_at(address);
  FoundObject found;
  if (tenure_find_object(address, &found) != 0) return {};
  return {found.map->l_name, found.begin, found.end, found.map->l_addr, found.map->l_ld, found.unwind_index};
}

}  // namespace tenure
