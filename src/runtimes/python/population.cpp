#include "runtimes/python/population.hpp"

#include "base/system.hpp"
#include "holders/preconditions.hpp"

namespace tenure::runtimes::python {

Population::Population(Objects& objects) : objects_(objects) {
  objects.layout.free_threaded ? stop_the_world() : find_heads();
  if (list_ || !heads_.empty()) return;
  objects.calls.PyErr_Clear();
  throw holders::GaveUp("This build of Python does not let its objects be listed.");
}

Population::~Population() {
  const Calls& calls = objects_.calls;
  if (list_) calls.start_the_world(calls.PyInterpreterState_Get());
  calls.Py_DecRef(list_);
}

// A new object comes last in the youngest generation, so its link leads to that head. The two older ones follow, and
// then the permanent one, in most versions after a pointer to the first.
void Population::find_heads() {
  constexpr size_t kGeneration = sizeof(Link) + 2 * sizeof(int);
  const Reference probe = objects_.calls.PyList_New(0);
  if (!probe) return;
  const auto* first = reinterpret_cast<const char*>((reinterpret_cast<const Link*>(probe) - 1)->step(false));
  objects_.calls.Py_DecRef(probe);
  const size_t permanent = 3 * kGeneration + (pointer(first, 3 * kGeneration) == first ? sizeof first : 0);
  for (const size_t offset : {size_t{0}, kGeneration, 2 * kGeneration, permanent}) {
    const auto* head = reinterpret_cast<const Link*>(first + offset);
    Link next{};
    system::read_memory(reinterpret_cast<uintptr_t>(head->step(false)), &next, sizeof next);
    if (next.step(true) != head) return heads_.clear();
    heads_.push_back(head);
  }
}

void Population::stop_the_world() {
  const Calls& calls = objects_.calls;
  const bool can_stop = calls.stop_the_world && calls.start_the_world;
  const Reference get_objects = can_stop ? calls.built_in_function("gc", "get_objects", objects_.layout) : nullptr;
  list_ = get_objects ? calls.PyObject_CallObject(get_objects, nullptr) : nullptr;
  calls.Py_DecRef(get_objects);
  if (list_) calls.stop_the_world(calls.PyInterpreterState_Get());
}

}  // namespace tenure::runtimes::python
