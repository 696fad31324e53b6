#include <cinttypes>
#include <cstdio>
#include <tenure/plan.hpp>

int main() {
  const tenure::Scope model("model");
  model.set_budget(40 << 20);
  const tenure::Arena arena(model);

  for (uint64_t batch = 64; batch > 0; batch /= 2) {
    const uint64_t bytes = batch << 20;
    tenure::Plan plan;
    plan.add_slot(TENURE_HOST);
    const uint32_t input = plan.add_node({.name = "input", .bytes = bytes, .flags = TENURE_NODE_INPUT});
    const uint32_t hidden = plan.add_node({.name = "hidden", .bytes = bytes, .sources = {input}});
    const uint32_t relu = plan.add_node({.name = "relu", .bytes = bytes, .sources = {hidden}, .in_place = 1});
    plan.add_node({.name = "output", .bytes = bytes / 4, .sources = {relu}, .flags = TENURE_NODE_OUTPUT});
    plan.solve();
    try {
      plan.reserve(arena);
    } catch (const tenure::OutOfMemory&) {
      std::printf("batch %" PRIu64 " needs %" PRIu64 " MiB\n", batch, plan.needs()[0].required_bytes >> 20);
      continue;
    }
    const tenure_plan_place place = plan.place(input);
    const tenure::Lease chunk = tenure::Object::borrow(place.buffer).lease();
    std::memset(chunk.get<char>() + place.offset, 0, bytes);
    std::printf("batch %" PRIu64 " fits\n", batch);
    break;
  }
}
