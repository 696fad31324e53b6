// A program written against the released C++ API. Never edit it: if it fails, the library broke its promise.
// It needs a CUDA driver with one device.
#include <ggml-cpp.h>
#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <cstdlib>
#include <tenure/ggml.hpp>
#include <tenure/tenure.hpp>
#include <vector>

namespace {

using namespace std::chrono_literals;
using tenure::Access;
using tenure::Buffer;
using tenure::CloseResult;
using tenure::Object;
using tenure::Scope;

void expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "client.cpp:%d failed\n", line);
  std::exit(1);
}

template <class Exception = tenure::Error, class Call>
tenure_status failure_of(Call call) {
  try {
    call();
  } catch (const Exception& error) {
    return *error.what() ? error.status() : TENURE_OK;
  }
  return TENURE_OK;
}

void holds(const Scope& scope) {
  Object weights = scope.allocate(4096, {"weights", TENURE_HOST, true, 256}, tenure::Site::here());
  const Object context = scope.allocate(64, {"context"});
  tenure::Lease lease = weights.lease(Access::kRead);
  expect(lease.handle() && lease.bytes() == 4096 && lease.get<const char>()[4095] == 0);
  context.retain(weights);
  expect(weights.is_open() && weights.close() == CloseResult::kHeld);
  expect(weights.close() == CloseResult::kAlreadyClosed);
  expect(failure_of([&] { weights.unload(1ms); }) == TENURE_STILL_HELD);
  const tenure::Report why = weights.why();
  expect(why.size() >= 3 && why.at(0).handle == weights.handle() && why.text().find("context") != std::string::npos);
  lease.release();
  context.unretain(weights);
  expect(weights.is_destroyed());
  const tenure_handle detached = scope.allocate(1).detach();
  expect(Object::borrow(detached).is_open());
  expect(Object::own(detached).close() == CloseResult::kReleased);
}

void budgets(const Scope& scope) {
  const Scope inner(scope, "inner");
  inner.set_budget(8192, TENURE_HOST);
  expect(failure_of<tenure::OutOfMemory>([&] { inner.allocate(8193); }) == TENURE_OVER_BUDGET);
  Object moved = scope.allocate(4096);
  moved.move_to(inner);
  const Object derived = moved.derive(1024, {"derived"});
  expect(Scope::borrow(inner.handle()).usage().live_bytes == 5120 && inner.list().size() == 3);
  tenure::MemoryResource resource(inner);
  const std::pmr::vector<int> numbers(100, &resource);
  expect(inner.usage(TENURE_HOST).live_count == 3);
  inner.seal();
  expect(failure_of([&] { inner.allocate(1); }) == TENURE_SEALED);
  inner.seal(false);
  expect(failure_of([] { tenure::check(tenure_seal(0, 1)); }) < 0);
  static_assert(std::is_base_of_v<std::bad_alloc, tenure::OutOfMemory>);
  static_assert(std::is_base_of_v<std::runtime_error, tenure::Error>);
}

void foreign_objects(const tenure::Owner& owner) {
  int engine = 0;
  const Object reservation = owner.reserve(64, TENURE_HOST);
  tenure::AdoptOptions options;
  options.name = "engine";
  options.bytes = 64;
  options.space = TENURE_HOST;
  options.reservation = reservation.handle();
  Object adopted = owner.adopt(&engine, "Engine", [](int* destroyed) { ++*destroyed; }, options);
  expect(adopted.lease().get<int>() == &engine);
  expect(adopted.close() == CloseResult::kReleased && engine == 1);
}

void buffers(const Scope& scope) {
  tenure::BufferOptions options;
  options.name = "packed";
  options.space = TENURE_HOST;
  options.zeroed = true;
  options.alignment = 128;
  options.flags = TENURE_ENCODED;
  options.stream = 0;
  const Buffer text = scope.allocate(64), packed = scope.allocate(64, options);
  char word[4] = "";
  text.write(8, "abc", 4);
  packed.copy_range(0, text.view(8, 4, "word"), 1, 3);
  packed.read(0, word, 3);
  packed.set_encoding(3, 100, 7);
  expect(word == std::string("bc") && packed.bytes() == 3 && packed.info().decoded_bytes == 100);
  expect(packed.collect() == 64);
  packed.restore();
}

void workspaces(const Scope& scope) {
  tenure::WorkspaceOptions options{TENURE_HOST, 4096, tenure::Overflow::kGrow, 0, 0};
  for (const tenure::Overflow overflow : {tenure::Overflow::kGrow, tenure::Overflow::kSpill, tenure::Overflow::kFail}) {
    options.overflow = overflow;
    const tenure::Workspace workspace(scope, "step", options);
    const Buffer first = workspace.allocate(1024), second = workspace.allocate(1024, {"second"});
    expect(workspace.info().used_bytes == 2048 && workspace.reset() == CloseResult::kReleased);
    expect(first.is_destroyed() && second.is_destroyed());
  }
}

void devices(const Scope& scope) {
  const Buffer mirror = scope.allocate(256, {"mirror", TENURE_CUDA(0), false, 0, TENURE_MIRRORED});
  const Buffer pinned = scope.allocate(256, {"pinned", TENURE_PINNED});
  const tenure::Stream first(scope, TENURE_CUDA(0));
  const tenure::Stream second = tenure::Stream::wrap(scope, TENURE_CUDA(0), nullptr);
  expect(tenure::lease(mirror, tenure::Side::kDevice, Access::kOverwrite, first).get() != nullptr);
  pinned.fill(5);
  mirror.copy_from(pinned, first);
  second.wait_for(first);
  second.synchronize();
  expect(mirror.lease(tenure::Side::kHost, Access::kRead).get<char>()[255] == 5);
  expect(mirror.lease(tenure::Side::kOwn, Access::kReadWrite).bytes() == 256);
  expect(tenure::device_count() == 1 && first.native() != nullptr);
  expect(tenure::traffic(TENURE_CUDA(0), TENURE_TO_DEVICE).bytes == 256);
  expect(tenure::figures(TENURE_CUDA(0)).general_bytes >= 256);
}

void plans(const Scope& scope) {
  tenure::Plan list;
  const uint32_t slot = list.add_slot(TENURE_HOST, 1024, 0);
  list.add_buffer({"early", 1024, 0, 1, slot, 64});
  const uint32_t late = list.add_buffer({"late", 1024, 1, 2});
  expect(list.solve({0ms, 1}) && list.get() != nullptr);
  const tenure::Arena arena(scope, "arena");
  list.reserve(arena);
  expect(list.needs().at(0).required_bytes == 1024 && list.place(late).buffer != 0);

  tenure::Plan graph;
  graph.add_slot();
  const uint32_t input = graph.add_node({"input", 1024, {}, TENURE_NODE_INPUT});
  tenure::PlanNode half{"half", 512};
  half.view_of = graph.add_node({"relu", 1024, {input}, 0, 1});
  half.view_offset = 512;
  half.flags = TENURE_NODE_OUTPUT;
  const uint32_t output = graph.add_node(half);
  expect(graph.solve() && graph.place(output).offset == 512);
}

void ggml_graph(const Scope& scope) {
  const ggml_context_ptr context(ggml_init({1 << 20, nullptr, true}));
  ggml_tensor* sum = ggml_sum(context.get(), ggml_new_tensor_1d(context.get(), GGML_TYPE_F32, 256));
  ggml_cgraph* graph = ggml_new_graph(context.get());
  ggml_build_forward_expand(graph, sum);
  const tenure::GgmlSlotOf first_slot = [](const ggml_tensor*) { return 0U; };
  tenure::GgmlAllocator allocator(scope, {tenure::GgmlSlot{ggml_backend_cpu_buffer_type(), TENURE_HOST}},
                                  tenure::SolveOptions{});
  const uint64_t measured = allocator.measure(graph).at(0).required_bytes;
  allocator.reserve(graph, first_slot);
  allocator.place(graph);
  expect(measured > 1024 && allocator.needs().at(0).required_bytes >= measured && sum->data != nullptr);
}

void engines(const Scope& scope) {
  Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  const Ort::SessionOptions options;
  tenure::pool_onnxruntime(scope, options, OrtGetApiBase());
  tenure::pool_llama(scope);
  expect(failure_of([&] { tenure::pool_torch(scope); }) == TENURE_UNAVAILABLE);
}

}  // namespace

int main() {
  Scope scope("client");
  holds(scope);
  budgets(scope);
  foreign_objects(scope);
  buffers(scope);
  workspaces(scope);
  devices(scope);
  plans(scope);
  ggml_graph(scope);
  tenure::start_recording("recording");
  tenure::snapshot();
  scope.unload(10s);
  tenure::release_graph_memory();
  tenure::purge();
  tenure::release_context(TENURE_CUDA(0));
  expect(Scope::process().usage().live_bytes == 0);
  engines(Scope("engines"));
  std::puts("passed");
}
