#include "holders/native_roots.hpp"

#include "base/modules.hpp"
#include "holders/memory_reader.hpp"

namespace tenure::holders {
namespace {

constexpr size_t kMostEarlierWords = 1 << 15;

bool is_in_executable(uintptr_t address) {
  const char* module = module_name_at(reinterpret_cast<const void*>(address));
  return module && !*module;
}

}  // namespace

EarlierWords read_own_variables(std::span<const Area> areas, const std::function<bool()>& is_cancelled) {
  EarlierWords words;
  const auto keep = [&](uintptr_t word, uintptr_t address) {
    const bool may_be_pointer = word % sizeof word == 0 && word >= areas.front().begin && word < areas.back().end;
    if (may_be_pointer && words.size() < kMostEarlierWords) words.push_back({address, ~word});
  };
  MemoryReader reader(is_cancelled);
  for (const Area& area : areas) {
    if (reader && area.kind == Area::kGlobals && is_in_executable(area.begin))
      reader.for_each_word(area.begin, area.end, keep);
  }
  return words;
}

void find_native_roots(Search& search, const EarlierWords& earlier, bool (*is_driver)(std::string_view module),
                       const std::function<bool()>& is_cancelled) {
  Graph& graph = search.graph;
  const NodeId globals = graph.add(0, 0, Anchor::kOwnGlobal).value_or(0);
  const NodeId locals = graph.add(0, 0, Anchor::kLocal).value_or(0);
  PageVector<BlockId> drivers;
  const auto add_owner = [&](Area::Kind kind, uintptr_t address, BlockId block) {
    const bool is_global = kind == Area::kGlobals;
    const char* module = is_global ? module_name_at(reinterpret_cast<const void*>(address)) : nullptr;
    if (module && is_driver(module)) return drivers.push_back(block);
    const std::optional<NodeId> word = kind == Area::kOther ? std::nullopt : graph.add(~address, is_global);
    if (!word || !graph.claim(*word, block)) return;
    // A library may keep the address of what it freed long ago.
    graph.nodes()[*word].is_doubtful = !module || *module;
    graph.link(is_global ? globals : locals, *word, 0);
  };
  search.heap->scan_roots(is_cancelled, add_owner);
  // A variable that leads somewhere now may have let go of what it had.
  for (const auto& [address, inverted_value] : earlier) {
    const std::optional<BlockId> block = graph.find(~address) ? std::nullopt : search.heap->lead(~inverted_value);
    if (block) add_owner(Area::kGlobals, address, *block);
  }
  search.heap->bar_ways_through(std::move(drivers));
  for (Edge* edge : graph.choose_routes(Anchor::kOutside))
    edge->name = graph.intern(edge->from == globals ? "a global variable" : "some function");
}

}  // namespace tenure::holders
