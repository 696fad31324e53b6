// Calls into one loaded copy of the engine, past the hooks.
#pragma once

#include <array>
#include <atomic>
#include <cstdlib>

#include "engines/onnxruntime/abi.hpp"

namespace tenure::engines::onnxruntime {

// The minor version of a 1.x release.
inline uint32_t version_of(const ApiBase& base) {
  char* rest = nullptr;
  const unsigned long major = std::strtoul(base.get_version_string(), &rest, 10);
  if (major > 1) return UINT32_MAX;
  return *rest == '.' ? static_cast<uint32_t>(std::strtoul(rest + 1, nullptr, 10)) : 0;
}

struct Api {
  std::array<void* const*, 3> tables{};  // the engine's own, by Table
  uint32_t version = 0;
  // From then on a bound sequence may be on a device, where taking out an element to measure it would crash.
  std::atomic<bool> binds_to_devices = false;

  template <class Signature>
  bool has(const Slot<Signature>& slot) const {
    return slot.since <= version && tables[static_cast<size_t>(slot.table)] && (*this)[slot];
  }

  template <class Signature>
  Signature* operator[](const Slot<Signature>& slot) const {
    return reinterpret_cast<Signature*>(tables[static_cast<size_t>(slot.table)][slot.index]);
  }

  // For tenure's own questions: false if the engine lacks the call or refuses it.
  template <class Signature, class... Arguments>
  bool ask(const Slot<Signature>& slot, Arguments... arguments) const {
    if (!has(slot)) return false;
    Status refusal = (*this)[slot](arguments...);
    if (refusal) (*this)[kReleaseStatus](refusal);
    return !refusal;
  }
};

}  // namespace tenure::engines::onnxruntime
