// tenure._native: the C ABI, call for call, with handles and addresses as ints. _native.pyi has the signatures.
#include <vector>

#include "convert.hpp"
#include "sites.hpp"
#include "tenure/adapters.h"

namespace tenure::python {
namespace {

// A thread that Python has never seen may be one that the holder of the GIL is waiting for.
void on_pressure(void*, tenure_space space, uint64_t wanted_bytes) {
  if (!Py_IsInitialized() || !PyGILState_GetThisThreadState()) return;
  call_back(hooks.on_pressure, "__call__", space, wanted_bytes);
}

void install(const nb::bytes& folder, nb::handle buffer_type, nb::tuple close_results, nb::handle make_error,
             nb::handle on_abandoned, nb::handle pressure) {
  const bool again = hooks.make_error;
  set_package_folder(folder.c_str());
  hooks = {buffer_type.inc_ref().ptr(), close_results.release().ptr(), make_error.inc_ref().ptr(),
           on_abandoned.inc_ref().ptr(), pressure.inc_ref().ptr()};
  if (!again) checked(Gil::kKeep, [] { return tenure_add_pressure_callback(on_pressure, nullptr); });
}

// A keeper is the Python object that the callbacks of a foreign object or an allocator go to.
int destroy(void* pointer, void* keeper) { return !call_back(keeper, "destroy", reinterpret_cast<uintptr_t>(pointer)); }

int destroy_and_drop(void* pointer, void* keeper) {
  const int failed = destroy(pointer, keeper);
  drop(keeper);
  return failed;
}

void post(tenure_handle object, void* keeper) { call_back(keeper, "post", object); }

void* allocate_chunk(uint64_t bytes, void* keeper) {
  return reinterpret_cast<void*>(call_back(keeper, "allocate", bytes).value_or(0));
}

// Adopts an object or, without a type, wraps memory.
nb::object take_over(tenure_handle owner, nb::handle address, nb::handle keeper, bool posts, const nb::args& rest) {
  const char* type = to_text(rest[0]);
  void* pointer = from_python<void*>(address);
  const tenure_adopt_options options{sizeof options, here(),         Field{rest[1]}, Field{rest[2]},
                                     Field{rest[3]}, Field{rest[4]}, keeper.ptr(),   posts ? post : nullptr,
                                     Field{rest[5]}};
  tenure_handle made = 0;
  nb::object reference = nb::borrow(keeper);
  checked(Gil::kRelease, [&] {
    return type ? tenure_adopt(owner, pointer, type, destroy_and_drop, &options, &made)
                : tenure_wrap(owner, pointer, destroy_and_drop, &options, &made);
  });
  reference.release();
  return result_of(made);
}

uint64_t live_bytes(tenure_handle scope) {
  uint64_t total = 0;
  for (tenure_space space = 0; space < TENURE_CUDA(TENURE_MAX_DEVICES); ++space) {
    tenure_usage usage{sizeof usage};
    const tenure_status status = tenure_scope_usage(scope, space, &usage);
    if (status == TENURE_CLOSED) return 0;
    checked(Gil::kKeep, [&] { return status; });
    total += usage.live_bytes;
  }
  return total;
}

void bind_core(nb::module_& module) {
  module.def("version", tenure_version);
  module.def("process_scope", tenure_process_scope);
  module.def("space_name", tenure_space_name);
  module.def("set_pressure_window", [](nb::handle window) { tenure_set_pressure_window(Field{window}); });
  module.def("live_bytes", live_bytes);
  module.def("take_over", take_over);
  define_question(module, "space_parse", tenure_space_parse, Gil::kKeep);
  define_question(module, "scope_create", tenure_scope_create, Gil::kKeep);
  define_question(module, "scope_usage", tenure_scope_usage, Gil::kKeep);
  define_question(module, "scope_of", tenure_scope_of, Gil::kKeep);
  define_question(module, "state", tenure_state, Gil::kKeep);
  define_question(module, "describe", tenure_describe, Gil::kKeep);
  define_question(module, "why", tenure_why);
  define_question(module, "list_members", tenure_list);
  define_question(module, "reserve", tenure_reserve);
  define_command(module, "seal", tenure_seal, Gil::kKeep);
  define_command(module, "set_budget", tenure_set_budget, Gil::kKeep);
  define_command(module, "retain", tenure_retain, Gil::kKeep);
  define_command(module, "abandon", tenure_abandon, Gil::kKeep);
  define_command(module, "unretain", tenure_unretain);
  define_command(module, "move", tenure_move);
  define_command(module, "lease_release", tenure_lease_release);
  define_command(module, "run_destructor", tenure_run_destructor);
  define_command(module, "unload", tenure_unload);
  define_command(module, "drain", tenure_drain);
  define_command(module, "record", tenure_record);
  define_command(module, "snapshot", tenure_snapshot);
  define_command(module, "pool_llama", tenure_pool_llama);
  define_command(module, "pool_torch", tenure_pool_torch);
  define_command(module, "pool_torch_cuda", tenure_pool_torch_cuda);
}

void bind_buffers(nb::module_& module) {
  module.def("lease_with",
             [](tenure_handle object, uint32_t access, uint32_t side, tenure_handle stream, uint64_t flags) {
               const tenure_lease_options options{sizeof options, here(), access, side, stream, flags};
               return ask(Gil::kRelease, tenure_lease_with, object, &options);
             });
  module.def("workspace_create", [](tenure_handle owner, const nb::args& rest) {
    const tenure_workspace_options options{sizeof options, here(),         Field{rest[0]}, Field{rest[1]},
                                           Field{rest[2]}, Field{rest[3]}, Field{rest[4]}, Field{rest[5]}};
    return ask(Gil::kRelease, tenure_workspace_create, owner, &options);
  });
  define_question(module, "buffer_inspect", tenure_buffer_inspect, Gil::kKeep);
  define_question(module, "view", tenure_view);
  define_question(module, "device_count", tenure_device_count);
  define_question(module, "stream_create", tenure_stream_create);
  define_question(module, "stream_wrap", tenure_stream_wrap);
  define_question(module, "workspace_inspect", tenure_workspace_inspect);
  define_question(module, "collect", tenure_collect);
  define_question(module, "purge", tenure_purge);
  define_question(module, "space_inspect", tenure_space_inspect);
  define_question(module, "device_traffic", tenure_device_traffic);
  define_command(module, "set_encoding", tenure_set_encoding);
  define_command(module, "stream_synchronize", tenure_stream_synchronize);
  define_command(module, "stream_wait", tenure_stream_wait);
  define_command(module, "fill", tenure_fill);
  define_command(module, "copy", tenure_copy);
  define_command(module, "copy_range", tenure_copy_range);
  define_command(module, "write", tenure_write);
  define_command(module, "read", tenure_read);
  define_command(module, "workspace_reset", tenure_workspace_reset);
  define_command(module, "restore", tenure_restore);
  define_command(module, "release_graph_memory", tenure_release_graph_memory);
  define_command(module, "release_context", tenure_release_context);
}

void bind_plans(nb::module_& module) {
  const auto plan_of = from_python<tenure_plan*>;
  module.def("plan_add_slot", [=](nb::handle plan, const nb::args& rest) {
    tenure_plan_slot slot{sizeof slot, Field{rest[0]}, Field{rest[1]}, Field{rest[2]}};
    if (const nb::object keeper = rest[3]; !keeper.is_none()) {
      slot.allocate = allocate_chunk;
      slot.destroy = destroy;
      slot.context = keeper.ptr();
    }
    return ask(Gil::kKeep, tenure_plan_add_slot, plan_of(plan), &slot);
  });
  module.def("plan_add_buffer", [=](nb::handle plan, int64_t lower, int64_t upper, const nb::args& rest) {
    const tenure_plan_buffer buffer{sizeof buffer,  Field{rest[0]}, Field{rest[1]}, Field{rest[2]},
                                    Field{rest[3]}, lower,          upper};
    return ask(Gil::kKeep, tenure_plan_add_buffer, plan_of(plan), &buffer);
  });
  module.def("plan_add_node", [=](nb::handle plan, const nb::list& inputs, const nb::args& rest) {
    std::vector<uint32_t> sources;
    for (const nb::handle input : inputs) sources.push_back(from_python<uint32_t>(input));
    const auto count = static_cast<uint32_t>(sources.size());
    const tenure_plan_node node{sizeof node,    Field{rest[0]}, Field{rest[1]}, Field{rest[2]},
                                Field{rest[3]}, sources.data(), count,          Field{rest[4]},
                                Field{rest[5]}, Field{rest[6]}, Field{rest[7]}};
    return ask(Gil::kKeep, tenure_plan_add_node, plan_of(plan), &node);
  });
  module.def("plan_solve", [=](nb::handle plan, uint32_t time_limit_ms, nb::handle threads) {
    const tenure_plan_options options{sizeof options, time_limit_ms ? 0U : uint32_t{TENURE_PLAN_NO_SEARCH},
                                      time_limit_ms, Field{threads}};
    checked(Gil::kRelease, [&, solved = plan_of(plan)] { return tenure_plan_solve(solved, &options); });
  });
  define_question(module, "plan_create", tenure_plan_create, Gil::kKeep);
  define_question(module, "plan_get_need", tenure_plan_get_need, Gil::kKeep);
  define_question(module, "plan_get_place", tenure_plan_get_place, Gil::kKeep);
  define_question(module, "arena_create", tenure_arena_create);
  define_command(module, "plan_reserve", tenure_plan_reserve);
}

}  // namespace
}  // namespace tenure::python

NB_MODULE(_native, module) {
  using namespace tenure::python;
  // What is still alive at exit is for `tenure report` to tell.
  nb::set_leak_warnings(false);
  module.def("install", install);
  module.def("here", here);
  module.def("capture_sites", capture_sites);
  module.def("size", to_size, nb::arg().none());
  bind_handle(module);
  bind_exchange(module);
  bind_core(module);
  bind_buffers(module);
  bind_plans(module);
  bind_models(module);
}
