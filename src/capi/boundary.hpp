// What every call of the C ABI shares: turning exceptions into statuses, and reading its arguments.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <string_view>

#include "capi/struct_sizes.hpp"
#include "lifetime/types.hpp"

namespace tenure::capi {

// Call it in a handler. It makes the exception the thread's last error, and returns its status.
tenure_status report_exception() noexcept;

// Runs `body`, which returns a status or nothing.
template <class Body>
[[gnu::always_inline]] inline tenure_status guarded(Body body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return TENURE_OK;
    } else {
      return body();
    }
  } catch (...) {
    return report_exception();
  }
}

[[noreturn]] void refuse_null(const char* parameter);
[[noreturn]] void refuse_struct(uint32_t size);

template <class T>
T& required(T* pointer, const char* parameter) {
  if (!pointer) refuse_null(parameter);
  return *pointer;
}

// Starts a recording's thread when the first object is made.
void wake_recorder();

// Runs `make`, and gives the caller the handle that it returns.
template <class Make>
[[gnu::always_inline]] inline tenure_status making(tenure_handle* result, Make make) noexcept {
  return guarded([&] {
    required(result, "the place for the new handle") = 0;
    wake_recorder();
    *result = static_cast<tenure_handle>(make());
  });
}

inline constexpr uint32_t kMaxStructSize = 4096;

// A caller's struct, or the defaults for null. One from an older header is filled up with zeros. One from a newer
// header is refused only if it asks for something that this library does not know.
template <class T>
T read_struct(const T* given) {
  T copy{};
  if (!given) return copy;
  if (given->size == sizeof(T)) return *given;
  if (given->size < sizeof given->size || given->size > kMaxStructSize) refuse_struct(given->size);
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->size);
  if (bytes.find_first_not_of('\0', sizeof(T)) != std::string_view::npos) refuse_struct(given->size);
  std::memcpy(&copy, given, std::min<size_t>(given->size, sizeof(T)));
  return copy;
}

// A struct that the call will fill. What a newer header has added to it becomes zero.
template <class T>
T& writable_struct(T* given, const char* parameter) {
  static_assert(sizeof(T) == kFirstSize<T>, "it has grown: write only as much of it as the caller's `size` says");
  const uint32_t size = required(given, parameter).size;
  if (size != sizeof(T)) [[unlikely]] {
    if (size < kFirstSize<T> || size > kMaxStructSize) refuse_struct(size);
    std::memset(reinterpret_cast<char*>(given) + sizeof(T), 0, size - sizeof(T));
  }
  return *given;
}

inline lifetime::Handle handle_of(tenure_handle handle) { return static_cast<lifetime::Handle>(handle); }

// Null is empty. Text that is too long stays too long, without being read to its end.
inline std::string_view text_of(const char* text) {
  return text ? std::string_view(text, strnlen(text, lifetime::kMaxNameLength + 1)) : std::string_view();
}

[[noreturn]] void refuse_space(tenure_space space);
inline lifetime::Space space_of(tenure_space space) {
  if (space >= lifetime::kSpaceCount) refuse_space(space);
  return static_cast<lifetime::Space>(space);
}

// Sites are numbered upwards, so this tells a made-up one without the table's lock.
constinit inline std::atomic<tenure_site> highest_site{0};
StackId implied_site(tenure_site site, const void* caller);

// `caller` is __builtin_return_address(0), taken in the exported function itself.
inline StackId site_of(tenure_site site, const void* caller) {
  return site != 0 && site <= highest_site ? static_cast<StackId>(site) : implied_site(site, caller);
}

// For the caller to free.
tenure_report* publish(lifetime::Report report);

}  // namespace tenure::capi
