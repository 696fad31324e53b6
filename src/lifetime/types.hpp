// The values that cross this layer's boundary. Statuses, roles and states are the C ABI's own numbers.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include "base/stack.hpp"
#include "record/snapshot.hpp"
#include "tenure/core.h"

namespace tenure::lifetime {

enum class Handle : uint64_t { kNull = 0 };
enum class Space : uint8_t { kHost = TENURE_HOST, kPinned = TENURE_PINNED };  // then one for each CUDA device
enum class Stream : uintptr_t { kNone = UINTPTR_MAX };                        // zero is CUDA's default stream
using record::Accuracy;

inline constexpr size_t kSpaceCount = 2 + TENURE_MAX_DEVICES;
inline constexpr uint64_t kUnlimited = TENURE_UNLIMITED;
inline constexpr uint64_t kMaxObjectBytes = uint64_t{1} << 56;
inline constexpr size_t kMaxNameLength = 1024;

constexpr Space cuda_space(unsigned device) { return static_cast<Space>(TENURE_CUDA(device)); }
constexpr size_t index_of(Space space) { return static_cast<size_t>(space); }
const char* name_of(Space space);

// See tenure_entry.
struct Entry {
  uint32_t role = TENURE_ROLE_SUBJECT;
  uint32_t parent = 0;
  uint32_t kind = TENURE_KIND_OBJECT;
  uint32_t state = TENURE_STATE_OPEN;
  Accuracy accuracy = Accuracy::kExact;
  Space space = Space::kHost;
  StackId site = StackId::kUnknown;
  Handle handle = Handle::kNull;
  uint64_t count = 1;
  uint64_t bytes = 0;
  uint64_t limit_bytes = kUnlimited;
  std::string type;
  std::string name;
  std::string scope;
  bool repeated = false;  // an earlier entry shows it with its holders
};

struct Report {
  std::string text;
  std::vector<Entry> entries;
};

// How every call of this layer fails, apart from std::bad_alloc. Neither leaves a change behind.
struct Failure : std::exception {
  Failure(tenure_status code, Report detail) : status(code), report(std::move(detail)) {}
  const char* what() const noexcept override { return report.text.c_str(); }

  tenure_status status;
  Report report;
};

[[noreturn, gnu::cold]] void fail(tenure_status status, std::string_view message);

}  // namespace tenure::lifetime
