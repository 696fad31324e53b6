#pragma once

#include <string>

#include "record/snapshot.hpp"

namespace tenure::hook {

// Something that a hook saw being made.
struct Object {
  const record::Type* type;
  StackId stack = StackId::kUnknown;
  uint64_t bytes = 0;
  std::string space = "host";
  record::Accuracy accuracy = record::Accuracy::kExact;
  bool borrowed = false;
};

}  // namespace tenure::hook
