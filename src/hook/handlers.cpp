#include "hook/handlers.hpp"

#include <cxxabi.h>
#include <unwind.h>

#include <stdexcept>
#include <typeinfo>

#include "base/modules.hpp"

// NOLINTNEXTLINE: the C++ ABI's name
extern "C" _Unwind_Reason_Code __gxx_personality_v0(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                                    _Unwind_Exception* exception, _Unwind_Context* frame);

namespace tenure::hook {
namespace {

struct Search {
  const void* thread_start;
  const char* library;
  _Unwind_Exception* runtime_error;
  bool has_handler = false;
  bool is_complete = false;
};

// The unwinder's first phase only asks, and runs no destructor.
bool would_stop(_Unwind_Context* frame, _Unwind_Exception* exception) {
  return __gxx_personality_v0(1, _UA_SEARCH_PHASE, exception->exception_class, exception, frame) == _URC_HANDLER_FOUND;
}

_Unwind_Reason_Code visit(_Unwind_Context* frame, void* context) {
  Search& search = *static_cast<Search*>(context);
  if (reinterpret_cast<const void*>(_Unwind_GetRegionStart(frame)) == search.thread_start) {
    search.is_complete = true;
    return _URC_END_OF_STACK;
  }
  _Unwind_Exception untyped{};
  if (module_name_at(reinterpret_cast<const void*>(_Unwind_GetIP(frame))) != search.library) {
    search.has_handler = false;
  } else if (would_stop(frame, search.runtime_error) && !would_stop(frame, &untyped)) {
    search.has_handler = true;
  }
  return _URC_NO_REASON;
}

}  // namespace

bool has_handler_below(const void* thread_start) noexcept {
  void* object = abi::__cxa_allocate_exception(sizeof(std::runtime_error));
  // Only its type is looked at, so it is never constructed. By the ABI, the unwinder's header comes just before it.
  abi::__cxa_init_primary_exception(object, const_cast<std::type_info*>(&typeid(std::runtime_error)), nullptr);
  Search search{thread_start, module_name_at(thread_start), static_cast<_Unwind_Exception*>(object) - 1};
  _Unwind_Backtrace(visit, &search);
  abi::__cxa_free_exception(object);
  return search.is_complete && search.has_handler;
}

}  // namespace tenure::hook
