#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace tenure::backend {

// A number, because the host cannot follow a device's pointers.
using Address = uintptr_t;

inline void* to_pointer(Address address) { return reinterpret_cast<void*>(address); }
inline Address to_address(const void* pointer) { return reinterpret_cast<Address>(pointer); }

// A kind of memory.
struct Space {
  enum class Kind : uint8_t { kHost, kPinned, kCuda };

  Kind kind = Kind::kHost;
  int device = 0;

  static constexpr Space host() { return {}; }
  static constexpr Space pinned() { return {Kind::kPinned}; }
  static constexpr Space cuda(int device) { return {Kind::kCuda, device}; }

  // "host", "pinned" or "cuda:N". Throws Error for anything else; whether the device exists is not checked.
  static Space parse(std::string_view name);
  std::string name() const;

  bool on_device() const { return kind == Kind::kCuda; }
  auto operator<=>(const Space&) const = default;
};

}  // namespace tenure::backend
