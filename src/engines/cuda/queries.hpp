// Questions to the driver, on a thread of the program. The recorder's thread lacks the driver's descriptors.
#pragma once

#include "base/text.hpp"
#include "engines/cuda/abi.hpp"
#include "engines/hooking.hpp"

namespace tenure::engines::cuda {

inline constexpr char kGetDevice[] = "cuCtxGetDevice";
inline constexpr char kGetContext[] = "cuCtxGetCurrent";
inline constexpr char kGetUsage[] = "cuMemGetInfo_v2";
inline constexpr char kGetTotal[] = "cuDeviceTotalMem_v2";
inline constexpr char kGetPrimaryState[] = "cuDevicePrimaryCtxGetState";
inline constexpr char kGetAttribute[] = "cuPointerGetAttribute";
inline constexpr char kGetPoolAttribute[] = "cuMemPoolGetAttribute";
inline constexpr char kExchangeCaptureMode[] = "cuThreadExchangeStreamCaptureMode";

inline std::string device_space(int device) { return strf("cuda:{}", device); }

// The driver that one of its functions belongs to.
class Driver {
 public:
  template <class Function>
  Driver(Function* neighbour) : neighbour_(reinterpret_cast<const void*>(neighbour)) {}  // NOLINT(*-explicit-*)

  template <const char* kSymbol, class... Arguments>
  bool ask(Arguments... arguments) const {
    static constinit hook::Originals originals{kSymbol};
    void* function = originals.for_caller(neighbour_);
    return function && reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...) == 0;
  }

  // For a question that might otherwise ruin a graph capture, on this thread or another.
  template <const char* kSymbol, class... Arguments>
  bool ask_relaxed(Arguments... arguments) const {
    backend::cuda::CaptureMode mode = backend::cuda::kRelaxedCapture;
    if (!ask<kExchangeCaptureMode>(&mode)) return false;
    const bool is_answered = ask<kSymbol>(arguments...);
    ask<kExchangeCaptureMode>(&mode);
    return is_answered;
  }

  // Nothing if the thread has no context.
  std::optional<int> current_device() const {
    int device = 0;
    return ask<kGetDevice>(&device) ? std::optional(device) : std::nullopt;
  }

 private:
  const void* neighbour_;
};

}  // namespace tenure::engines::cuda
