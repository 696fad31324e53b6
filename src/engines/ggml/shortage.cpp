#include "engines/ggml/shortage.hpp"

#include <charconv>

#include "base/arithmetic.hpp"
#include "base/cgroup.hpp"
#include "base/text.hpp"
#include "engines/hooking.hpp"

namespace tenure::engines::ggml {
namespace {

constexpr size_t kMostHolders = 8;

uint64_t held_in(const std::string& space, record::Level level) {
  uint64_t bytes = 0;
  for (const record::Party& holder : hook::ledger().largest(space, SIZE_MAX, level)) bytes += holder.bytes;
  return bytes;
}

std::optional<unsigned> layer_of(std::string_view tensor) {
  constexpr std::string_view kPrefix = "blk.";
  unsigned layer = 0;
  if (!tensor.starts_with(kPrefix)) return std::nullopt;
  const auto [end, error] = std::from_chars(tensor.begin() + kPrefix.size(), tensor.end(), layer);
  return error == std::errc() ? std::optional(layer) : std::nullopt;
}

void add_holders(const std::string& space, std::optional<Room> room, std::vector<record::Party>& parties) {
  std::ranges::move(hook::ledger().largest(space, kMostHolders, record::Level::kObject), std::back_inserter(parties));
  // Without that, the call has not ended, and the driver's figure has its buffers too.
  if (!room || space == "host") return;
  const uint64_t objects = held_in(space, record::Level::kObject);
  const uint64_t process = std::max(objects, held_in(space, record::Level::kDriver));
  if (process > objects) parties.push_back({"held by this process's other allocations", "", "", process - objects});
  if (const uint64_t others = saturating_sub(saturating_sub(room->total_bytes, room->free_bytes), process))
    parties.push_back({"held by the context, and other processes", "", "", others});
}

}  // namespace

uint64_t Shortage::bytes() const { return tried.at({space, role}); }

uint64_t Shortage::bytes_in_space() const {
  uint64_t sum = 0;
  for (const auto& [place, size] : tried) sum += place.first == space ? size : 0;
  return sum;
}

void Shortage::measure_tensors(void* context, uint64_t asked) {
  const auto next = library.find<void*(void*, void*)>("ggml_get_next_tensor");
  const auto name_of = library.find<const char*(void*)>("ggml_get_name");
  const auto size_of = library.find<size_t(void*, void*)>("ggml_backend_buft_get_alloc_size");
  const auto alignment = library.ask<size_t>("ggml_backend_buft_get_alignment", buffer_type);
  if (!next || !name_of || !size_of || !alignment) return;
  uint64_t sum = 0;
  for (void* tensor = library.ask<void*>("ggml_get_first_tensor", context); tensor; tensor = next(context, tensor)) {
    const std::string_view name = name_of(tensor);
    if (name.ends_with("(view)")) continue;
    const uint64_t size = (size_of(buffer_type, tensor) + alignment - 1) / alignment * alignment;
    const std::optional<unsigned> layer = layer_of(name);
    (layer ? layer_bytes[*layer] : other_bytes) += size;
    sum += size;
  }
  tried[{space, role}] += saturating_sub(sum, asked);
}

std::optional<Room> room_for(const Shortage& shortage) {
  if (shortage.space == "host" || shortage.space == "pinned") {
    const std::optional<uint64_t> free = available_memory();
    return free ? std::optional(Room{*free}) : std::nullopt;
  }
  void* device = shortage.library.ask<void*>("ggml_backend_buft_get_device", shortage.buffer_type);
  const auto measure = shortage.library.find<void(void*, size_t*, size_t*)>("ggml_backend_dev_memory");
  size_t free = 0;
  size_t total = 0;
  if (device && measure) measure(device, &free, &total);
  if (!total) return std::nullopt;
  // A Vulkan driver may not say what is in use.
  return Room{std::min<uint64_t>(free, saturating_sub(total, held_in(shortage.space, record::Level::kDriver))), total};
}

void report(const Shortage& shortage, const record::Type& type, std::string_view name, std::optional<Room> room,
            std::string_view remedy) {
  std::string detail = strf("ggml did not get its buffers for {}", describe({shortage.space, shortage.role}));
  if (room) detail += strf(", where {} was free", format_size(room->free_bytes));
  if (room && room->total_bytes) {
    const bool is_budget = limit_of_driver_space(shortage.space) == room->total_bytes;
    detail += strf(" of {}{}", is_budget ? "a budget of " : "", format_size(room->total_bytes));
  }
  detail += remedy.empty() ? "." : strf(". {}", remedy);
  std::vector<record::Party> parties;
  for (const auto& [place, bytes] : shortage.tried) parties.push_back({"tried for " + describe(place), "", "", bytes});
  add_holders(shortage.space, room, parties);
  hook::report_incident({.kind = record::kOutOfMemory,
                         .type = type.name,
                         .name = std::string(name),
                         .space = shortage.space,
                         .detail = std::move(detail),
                         .bytes = shortage.bytes_in_space(),
                         .stack = here(),
                         .parties = std::move(parties)});
}

}  // namespace tenure::engines::ggml
