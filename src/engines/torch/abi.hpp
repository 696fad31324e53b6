// What is assumed of PyTorch's ABI. A test checks it against the real headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenure::engines::torch {

// c10::Device
struct Device {
  static constexpr int8_t kCuda = 1;

  int8_t type;
  int8_t index;

  bool is_gpu() const { return type == kCuda && index >= 0; }
};

// c10::SourceLocation
struct SourceLocation {
  const char* function;
  const char* file;
  uint32_t line;
};

// Far more than c10::Error or std::string takes.
inline constexpr size_t kRoomForObject = 1024;

}  // namespace tenure::engines::torch
