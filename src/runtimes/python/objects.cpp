#include "runtimes/python/objects.hpp"

#include <algorithm>

#include "base/system.hpp"
#include "base/text.hpp"
#include "holders/native_heap.hpp"
#include "hook/symbols.hpp"
#include "runtimes/python/code_objects.hpp"
#include "runtimes/python/scripts.hpp"

namespace tenure::runtimes::python {
namespace {

enum Slot : uint8_t { kBaseSlot = 48, kTraverseSlot = 71, kMembersSlot = 72, kGettersSlot = 73 };
constexpr unsigned long kKnownToCollector = 1 << 14;
constexpr size_t kMethodsAfterHeader = 48;  // in a module's definition

struct Member {
  const char* name;
  int type;
  size_t offset;
  int flags;
  const char* documentation;

  bool has_object() const { return type == 6 || type == 16; }
};

struct Getter {
  const char* name;
  Reference (*get)(Reference, void*);
  void* set;
  const char* documentation;
  void* context;
};

// A type has the kind of its nearest base that is here. A name with a dot, or of Python's own, is of a type in C.
constexpr std::pair<std::string_view, Kind> kKinds[] = {
    {"str", Kind::kText},
    {"int", Kind::kInteger},
    {"type", Kind::kType},
    {"dict", Kind::kDict},
    {"list", Kind::kSequence},
    {"tuple", Kind::kSequence},
    {"set", Kind::kSequence},
    {"frozenset", Kind::kSequence},
    {"_queue.SimpleQueue", Kind::kSequence},
    {"collections.deque", Kind::kDeque},
    {"functools._lru_cache_wrapper", Kind::kFunctionCache},
    {"numpy.ndarray", Kind::kArray},
    {"_thread._local", Kind::kThreadLocal},
    {"_asyncio.Future", Kind::kFuture},
    {"function", Kind::kFunction},
    {"code", Kind::kCode},
    {"cell", Kind::kCell},
    {"frame", Kind::kFrame},
    {"generator", Kind::kGenerator},
    {"coroutine", Kind::kGenerator},
    {"async_generator", Kind::kGenerator},
    {"traceback", Kind::kTraceback},
    {"weakref", Kind::kWeak},
    {"weakref.ReferenceType", Kind::kWeak},
    {"weakproxy", Kind::kWeak},
    {"weakref.ProxyType", Kind::kWeak},
    {"weakcallableproxy", Kind::kWeak},
    {"weakref.CallableProxyType", Kind::kWeak},
};

}  // namespace

Calls::Calls()
    : built_in_modules(hook::find_anywhere("PyImport_Inittab")),
      stop_the_world(hook::function_anywhere<void(void*)>("_PyEval_StopTheWorld")),
      start_the_world(hook::function_anywhere<void(void*)>("_PyEval_StartTheWorld")) {
  if (!built_in_modules) throw holders::GaveUp("This build of Python lacks PyImport_Inittab.");
#define TENURE_FIND(name, signature)                  \
  (name) = hook::function_anywhere<signature>(#name); \
  if (!(name)) throw holders::GaveUp("This build of Python lacks " #name ".");
  TENURE_PYTHON_CALLS(TENURE_FIND)
#undef TENURE_FIND
}

Reference Calls::built_in_function(std::string_view module, std::string_view function,
                                   const PythonLayout& layout) const {
  struct BuiltIn {
    const char* name;
    Reference (*define)();
  };
  for (const BuiltIn* one = *static_cast<const BuiltIn* const*>(built_in_modules); one->name; ++one) {
    const Reference definition = one->name == module ? one->define() : nullptr;
    if (!definition) continue;
    const auto* method = field<const Method*>(definition, header_size(layout.free_threaded) + kMethodsAfterHeader);
    for (; method && method->name; ++method) {
      if (method->name == function) return PyCFunction_NewEx(method, nullptr, nullptr);
    }
  }
  return nullptr;
}

Reference Objects::base_of(Reference type) const {
  return static_cast<Reference>(calls.PyType_GetSlot(type, kBaseSlot));
}

const Type& Objects::examine(Reference type) {
  constexpr unsigned long kCanBeChanged = 1 << 9, kImmutable = 1 << 8;
  const auto [entry, is_new] = types_.try_emplace(type);
  Type& found = entry->second;
  if (!is_new) return found;
  found = {type, pointer(type, header() + 8), Kind::kPlain, field<size_t>(type, header() + 16)};
  if (calls.PyType_GetFlags(type) & kKnownToCollector)
    found.traverse = reinterpret_cast<decltype(found.traverse)>(calls.PyType_GetSlot(type, kTraverseSlot));
  for (Reference level = type; level && found.kind == Kind::kPlain; level = base_of(level)) {
    const std::string_view name = pointer(level, header() + 8);
    // The program may name a class as it likes.
    const bool is_class = (calls.PyType_GetFlags(level) & (kCanBeChanged | kImmutable)) == kCanBeChanged;
    const auto known = std::ranges::find(kKinds, name, [](const auto& one) { return one.first; });
    if (known != std::end(kKinds) && (!is_class || name.find('.') != std::string_view::npos))
      found.kind = known->second;
    if (name == "Cache") found.kind = Kind::kBoundedCache;
  }
  if (found.name == "TenureHolding" && found.kind == Kind::kWeak) found.kind = Kind::kHolding;
  if (found.name == "TenureBlock") found.kind = Kind::kBlock;
  return found;
}

// An immortal object has a count that no references make up.
uint64_t Objects::references_to(Reference object) const {
  if (!layout.free_threaded) return field<uint32_t>(object, 0);
  return static_cast<uint64_t>(field<uint32_t>(object, 12) + (field<int64_t>(object, 16) >> 2));
}

std::string Objects::text(Reference object) {
  return object && type_of(object).kind == Kind::kText ? text_of(layout, object) : "";
}

int64_t Objects::integer(Reference object) {
  int overflow = 0;
  return object && type_of(object).kind == Kind::kInteger ? calls.PyLong_AsLongLongAndOverflow(object, &overflow) : -1;
}

Reference Objects::item(Reference dict, const char* key) {
  return dict && type_of(dict).kind == Kind::kDict ? calls.PyDict_GetItemString(dict, key) : nullptr;
}

Reference Objects::dict_of(Reference object) const {
  const Reference* place = calls._PyObject_GetDictPtr(object);
  return place ? *place : nullptr;
}

void Objects::for_each_member(Reference object, const std::function<void(const char*, Reference)>& visit) {
  for (Reference level = type_of(object).object; level; level = base_of(level)) {
    for (auto* one = static_cast<const Member*>(calls.PyType_GetSlot(level, kMembersSlot)); one && one->name; ++one) {
      const bool is_inside = one->has_object() && one->offset < type_of(object).size;
      if (const Reference value = is_inside ? pointer(object, one->offset) : nullptr) visit(one->name, value);
    }
  }
}

void Objects::with_attribute(Reference object, std::string_view name, const std::function<void(Reference)>& use) {
  for_each_member(object, [&](const char* member, Reference value) {
    if (member == name) use(value);
  });
  for (Reference level = type_of(object).object; level; level = base_of(level)) {
    for (auto* one = static_cast<const Getter*>(calls.PyType_GetSlot(level, kGettersSlot)); one && one->name; ++one) {
      const Reference value = one->name == name ? one->get(object, one->context) : nullptr;
      if (value) use(value);
      calls.Py_DecRef(value);
    }
  }
  calls.PyErr_Clear();
}

std::vector<std::string> Objects::names_in(Reference code, std::string_view attribute) {
  std::vector<std::string> names;
  with_attribute(code, attribute, [&](Reference tuple) {
    for (size_t at = 0; at < length_of(tuple); ++at)
      names.push_back(text(calls.PyTuple_GetItem(tuple, static_cast<ptrdiff_t>(at))));
  });
  return names;
}

std::string Objects::name_of_code(Reference code) { return text(pointer(code, layout.code_name)); }

// Plain variables come first, then those that inner functions share, then those of outer ones. From 3.11 on, a shared
// argument has one place only.
void Objects::for_each_local(const char* frame, const VariableVisitor& visit) {
  const Reference code = referent(frame, layout.frame_code);
  if (!code || pointer(code, layout.object_type()) != python_.code_type) return;
  const auto [entry, is_new] = locals_.try_emplace(code);
  std::vector<std::string>& names = entry->second;
  if (is_new) {
    names = names_in(code, "co_varnames");
    for (std::string& shared : names_in(code, "co_cellvars")) {
      if (layout.minor == 10 || !std::ranges::count(names, shared)) names.push_back(std::move(shared));
    }
    std::ranges::move(names_in(code, "co_freevars"), std::back_inserter(names));
    for (std::string& name : names) name += " in " + name_of_code(code);
  }
  for (size_t at = 0; at < names.size(); ++at) {
    if (const Reference value = referent(frame, layout.frame_locals + at * sizeof(Reference))) visit(names[at], value);
  }
}

const char* Objects::frame_in(Reference object) {
  const Type& type = type_of(object);
  if (type.kind == Kind::kFrame) return layout.minor == 10 ? object : pointer(object, header() + 8);
  if (type.kind != Kind::kGenerator || layout.minor == 10) return nullptr;
  // The fixed part ends with the frame's own.
  const char* frame = object + type.size - layout.frame_locals;
  for (const char* start : {frame, frame - sizeof(Reference)}) {
    Reference type_of_code = nullptr;
    system::read_memory(reinterpret_cast<uintptr_t>(referent(start, layout.frame_code)) + layout.object_type(),
                        static_cast<void*>(&type_of_code), sizeof type_of_code);
    if (type_of_code == python_.code_type) return start;
  }
  return nullptr;
}

}  // namespace tenure::runtimes::python
