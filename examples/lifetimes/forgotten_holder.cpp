#include <cstdio>
#include <tenure/tenure.hpp>

int main() {
  tenure::Scope model("model");
  model.set_budget(64 << 20);
  tenure::Object weights = model.allocate(48 << 20, {"weights"});
  tenure::Object context = model.allocate(4096, {"context"});
  context.retain(weights);

  if (weights.close() == tenure::CloseResult::kHeld) std::puts(weights.why().text().c_str());
  try {
    model.allocate(48 << 20, {"next weights"});
  } catch (const tenure::OutOfMemory& error) {
    std::printf("\n%s\n", error.what());
  }

  context.close();  // frees the weights too
  weights = model.allocate(48 << 20, {"next weights"});
}
