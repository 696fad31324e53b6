// Finds the interpreter, and has it collect garbage.
#include <dlfcn.h>

#include <atomic>

#include <climits>
#include "base/text.hpp"
#include "hook/barrier.hpp"
#include "hook/symbols.hpp"
#include "runtimes/python/executors.hpp"
#include "runtimes/python/heap_walk.hpp"
#include "runtimes/python/stacks.hpp"
#include "runtimes/runtime.hpp"

namespace tenure::runtimes::python {
namespace {

constinit std::atomic_flag examined;

std::optional<StackId> capture(StackTable& table) { return with_submitter(table, own_stack(table)); }

template <class Pointer>
bool find(Pointer& target, const char* symbol) {
  target = reinterpret_cast<Pointer>(hook::find_anywhere(symbol));
  return target != nullptr;
}

void discover(const std::vector<std::string>& libraries) {
  if (examined.test() || !(has_library(libraries, "libpython") || dlsym(RTLD_DEFAULT, "Py_GetVersion"))) return;
  const char* (*get_version)() = nullptr;
  if (!find(get_version, "Py_GetVersion") || examined.test_and_set()) return;
  const std::string_view version = get_version();
  Interpreter found{};
  for (const PythonLayout& layout : kPythonLayouts) {
    if (version.starts_with(strf("3.{}.", layout.minor)) && layout.free_threaded == is_free_threaded(version))
      found.layout = &layout;
  }
  // A build that traces references has larger object headers.
  const bool usual = !hook::find_anywhere("_Py_PrintReferences");
  if (found.layout && usual && find(found.is_initialized, "Py_IsInitialized") &&
      find(found.this_thread, "PyGILState_GetThisThreadState") && find(found.line_at, "PyCode_Addr2Line") &&
      find(found.code_type, "PyCode_Type")) {
    hook::keep_loaded(found.code_type);
    read_frames_of(found);
    if (!found.is_initialized()) watch_built_in_queues();
  } else {
    hook::notice(strf("Python {} is not a known build (3.10 to 3.14), so stacks show native frames only.",
                      version.substr(0, version.find(' '))));
  }
}

// A thread that Python has never seen may be one that the holder of the GIL is waiting for.
void collect() {
  const auto is_running = hook::function_anywhere<int()>("Py_IsInitialized");
  if (!is_running || !is_running()) return;
  const auto this_thread = hook::function_anywhere<void*()>("PyGILState_GetThisThreadState");
  const auto lock = hook::function_anywhere<int()>("PyGILState_Ensure");
  const auto collect_cycles = hook::function_anywhere<intptr_t()>("PyGC_Collect");
  const auto unlock = hook::function_anywhere<void(int)>("PyGILState_Release");
  if (!this_thread || !lock || !collect_cycles || !unlock || !this_thread()) return;
  const int state = lock();
  collect_cycles();
  unlock(state);
}

bool is_present() { return known_interpreter() ? known_interpreter()->is_initialized() : examined.test(); }

void walk(holders::Search& search) {
  if (!known_interpreter()) throw holders::GaveUp("This build of Python is not a known one.");
  walk_heap(*known_interpreter(), search);
}

}  // namespace

extern constinit const Runtime kRuntime{discover, capture, capture, collect, {is_present, walk, UINT_MAX}};

}  // namespace tenure::runtimes::python
