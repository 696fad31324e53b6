#include "lifetime/sites.hpp"

#include "base/text.hpp"
#include "lifetime/immortal.hpp"

namespace tenure::lifetime {
namespace {

constinit std::atomic<StackTable*> table_in_use{nullptr};

}  // namespace

void use_stack_table(StackTable& table) { table_in_use = &table; }

StackTable& stack_table() {
  StackTable* table = table_in_use;
  return table ? *table : immortal<StackTable>();
}

Frame frame_of(StackId site) {
  if (site == StackId::kUnknown) return {};
  for (const FrameId id : stack_table().frames_of(site)) {
    Frame frame = stack_table().frame(id);
    if (file_name(frame.module).starts_with("libtenure")) continue;
    if (frame.file.empty() && !frame.module.empty()) frame.file = strf("{}+{:#x}", frame.module, frame.address);
    return frame;
  }
  return {};
}

}  // namespace tenure::lifetime
