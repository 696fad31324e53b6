// What the adapter needs of ONNX Runtime's C API. A test checks it against the real header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenure::adapters::ort {

using Status = void*;

struct ApiBase {
  const void* (*get_api)(uint32_t version);
  const char* (*get_version_string)();
};

// The fields that every version has.
struct Allocator {
  uint32_t version;
  void* (*allocate)(Allocator*, size_t);
  void (*free)(Allocator*, void*);
  const void* (*info)(const Allocator*);
};

inline constexpr uint32_t kOldestVersion = 14;  // the first whose settings can be read
inline constexpr int kFail = 1, kLogWarnings = 2, kDeviceAllocator = 0, kDefaultMemory = 0;

#define TENURE_ADAPTER_ORT_CALLS(CALL)                                      \
  CALL(CreateStatus, 0, Status(int, const char*))                           \
  CALL(GetErrorMessage, 2, const char*(Status))                             \
  CALL(CreateEnv, 3, Status(int, const char*, void**))                      \
  CALL(CreateCpuMemoryInfo, 69, Status(int, int, void**))                   \
  CALL(ReleaseStatus, 93, void(Status))                                     \
  CALL(AddSessionConfigEntry, 130, Status(void*, const char*, const char*)) \
  CALL(RegisterAllocator, 176, Status(const void*, Allocator*))             \
  CALL(UnregisterAllocator, 177, Status(const void*, const void*))          \
  CALL(GetSessionConfigEntry, 238, Status(const void*, const char*, char*, size_t*))

// One loaded copy of the engine.
struct Api {
  void* const* table;
  uint32_t version;

#define TENURE_DECLARE_CALL(name, index, signature)                              \
  template <class... Arguments>                                                  \
  auto name(Arguments... arguments) const {                                      \
    using Function = signature; /* NOLINT(bugprone-macro-parentheses): a type */ \
    return reinterpret_cast<Function*>(table[index])(arguments...);              \
  }
  TENURE_ADAPTER_ORT_CALLS(TENURE_DECLARE_CALL)
#undef TENURE_DECLARE_CALL
};

}  // namespace tenure::adapters::ort
