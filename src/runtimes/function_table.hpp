// JNI, JVMTI and COM alike: an object points at a table of functions, which take that object first.
#pragma once

#include <cstddef>

namespace tenure::runtimes {

struct Interface {
  void* const* table;
};

template <class Signature>
struct Function;

template <class Result, class... Parameters>
struct Function<Result(Parameters...)> {
  size_t index;

  Result operator()(Interface* self, Parameters... arguments) const {
    return reinterpret_cast<Result (*)(Interface*, Parameters...)>(self->table[index])(self, arguments...);
  }
};

}  // namespace tenure::runtimes
