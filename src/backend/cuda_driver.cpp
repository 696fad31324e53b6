#include "backend/cuda_driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "backend/error.hpp"
#include "base/text.hpp"

namespace tenure::backend::cuda {
namespace {

std::atomic<bool> in_use{false};
std::atomic<bool> is_forked{false};
std::atomic<bool> is_exiting{false};

[[noreturn]] void refuse(const std::string& reason) {
  throw Error(Fault::kNoDriver, "no usable CUDA driver: " + reason);
}

void* find_required(void* library, const char* symbol) {
  void* function = dlsym(library, symbol);
  if (function) return function;
  dlerror();
  refuse(strf("libcuda.so.1 lacks {}; tenure needs CUDA 11.0 or later", symbol));
}

Driver load() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) refuse(printable(dlerror()));
  Driver loaded;
#define TENURE_REQUIRE(member, symbol, parameters) \
  loaded.member = reinterpret_cast<decltype(loaded.member)>(find_required(library, #symbol));
#define TENURE_LOOK_UP(member, symbol, parameters) \
  loaded.member = reinterpret_cast<decltype(loaded.member)>(dlsym(library, #symbol));
  TENURE_CUDA_REQUIRED(TENURE_REQUIRE)
  TENURE_CUDA_OPTIONAL(TENURE_LOOK_UP)
  TENURE_CUDA_EARLY(TENURE_LOOK_UP)
  dlerror();

  // From before cuInit, so that a child forked in the middle of it does not wait for it to end.
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { is_forked = in_use.load(); });
  in_use = true;
  Result result = loaded.init(0);
  if (result == kSuccess) result = loaded.get_device_count(&loaded.device_count);
  if (result != kSuccess) in_use = false;
  if (result == kStubLibrary) refuse("libcuda.so.1 is the toolkit's stub");
  if (result != kSuccess && result != kNoDevice) {
    refuse("cuInit gave " + loaded.describe(result) +
           (result == kNotInitialized ? ", as it does in a child forked after its parent had started CUDA" : ""));
  }
  loaded.get_version(&loaded.version);
  // Registered after the driver's own handlers, so it runs before them.
  std::atexit([] { is_exiting = true; });
  return loaded;
}

}  // namespace

std::string Driver::describe(Result result) const {
  const char* name = nullptr;
  get_error_name(result, &name);
  return strf("{} ({})", name ? name : "an unknown error", static_cast<unsigned>(result));
}

const Driver& driver() {
  if (forked()) {
    throw Error(Fault::kForked, "CUDA was started before this process was forked, and cannot be used in it");
  }
  static const Driver loaded = load();
  return loaded;
}

bool started() { return in_use; }
bool forked() { return is_forked.load(std::memory_order_relaxed); }
bool exiting() { return is_exiting.load(std::memory_order_relaxed); }

}  // namespace tenure::backend::cuda
