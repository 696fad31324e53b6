#include "runtimes/one_object.hpp"

#include <thread>

#include "base/text.hpp"
#include "holders/paths.hpp"
#include "hook/symbols.hpp"
#include "record/walk_wording.hpp"
#include "runtimes/dotnet/heap_walk.hpp"
#include "runtimes/java/heap_walk.hpp"
#include "runtimes/python/heap_walk.hpp"

namespace tenure::runtimes {
namespace {

using holders::Anchor;
using holders::GaveUp;

// A walk needs only these.
python::Interpreter find_interpreter() {
  const auto get_version = hook::function_anywhere<const char*()>("Py_GetVersion");
  const std::string_view version = get_version ? get_version() : "";
  python::Interpreter found{.is_initialized = hook::function_anywhere<int()>("Py_IsInitialized"),
                            .code_type = hook::find_anywhere("PyCode_Type")};
  for (const python::PythonLayout& layout : python::kPythonLayouts) {
    if (version.starts_with(strf("3.{}.", layout.minor)) && layout.free_threaded == python::is_free_threaded(version))
      found.layout = &layout;
  }
  if (!found.layout || !found.is_initialized || !found.code_type || hook::find_anywhere("_Py_PrintReferences"))
    throw GaveUp("This build of Python is not a known one.");
  return found;
}

record::Holder find_holder(Language language, void* runtime, const void* object) {
  holders::require_room();
  // The JVM reads its heap itself.
  if (language != Language::kJava) holders::require_readable_memory();
  // With no blocks, nothing but the subject is an owner.
  holders::Search search{std::make_unique<holders::NativeHeap>(
      std::vector<holders::Area>(), std::span<holders::Target>(), kMiB, [] { return false; })};
  search.subject = object;
  if (language == Language::kPython) python::walk_heap(find_interpreter(), search);
  if (language == Language::kJava) java::walk_heap(static_cast<Interface*>(runtime), search);
  if (language == Language::kCSharp) dotnet::walk_heap(search);
  if (search.graph.claims().empty()) return {.state = record::HolderState::kGarbage};
  const holders::NodeId subject = search.graph.claims().front().owner;
  const Anchor origin = search.graph.nodes()[subject].origin;
  if (origin == Anchor::kCollector) return {.state = record::HolderState::kGarbage, .reason = search.why_no_collection};
  if (origin == Anchor::kOutside)
    throw GaveUp("What keeps it is native code, or lies further away than the walk went.");
  return holders::path_to(search.graph, subject);
}

}  // namespace

std::string describe_holder(Language language, void* runtime, const void* object) {
  // .NET takes one profiler at a time.
  static constinit std::atomic<pid_t> walking = 0;
  while (walking.exchange(getpid()) == getpid()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  record::Holder holder;
  try {
    std::exception_ptr failure;
    // A walk is for a thread that the runtime has never seen.
    std::thread([&] {
      try {
        holder = find_holder(language, runtime, object);
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
    }).join();
    walking = 0;
    if (failure) std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    walking = 0;
    holder.reason = error.what();
  }
  return record::describe(holder, language);
}

}  // namespace tenure::runtimes
