// scoped_service leaky|fixed: serves requests for a few seconds.
// scoped_service faults FOLDER: records three faults by the snapshot call.
#include <tenure/tenure.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;
using tenure::Object;
using tenure::Scope;

void serve(bool leaky) {
  const Scope server("server");
  const Scope model(server, "model");
  model.set_budget(1 << 30);
  const Object weights = model.allocate(8 << 20, {"weights"});
  const auto end = std::chrono::steady_clock::now() + 4s;
  Scope request;  // one is always open, whenever a snapshot comes
  for (int number = 0; std::chrono::steady_clock::now() < end; ++number) {
    request = Scope(server, "request-" + std::to_string(number));
    Object result = model.allocate(4096, {"result"});
    if (!leaky) result.move_to(request);
    result.derive(65536, {"slice"}).detach();  // the slice
    std::this_thread::sleep_for(2ms);
  }
}

void commit_faults(const char* folder) {
  tenure::start_recording(folder);
  const Scope model("model");
  model.set_budget(2 << 20);
  Object weights = model.allocate(1 << 20, {"weights"});      // the weights
  Object context = model.allocate(4096, {"context"});         // the context
  const Object store = model.allocate(4096, {"the\nstore"});  // the store
  context.retain(weights);
  store.retain(context);
  weights.close();
  try {
    model.allocate(2 << 20);  // the refusal
  } catch (const tenure::OutOfMemory&) {
  }
  tenure_abandon(Scope::process().allocate(512, {"orphan"}).detach());  // the orphan
  tenure_drain();
  tenure::snapshot();
  std::_Exit(0);  // so that only the call can have written it
}

}  // namespace

int main(int count, char** arguments) {
  if (count == 3) commit_faults(arguments[2]);
  serve(count == 2 && std::string_view(arguments[1]) == "leaky");
}
