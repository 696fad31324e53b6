// Leaks through the C++ wrapper, from a function that is inlined into its caller.
#include <onnxruntime_cxx_api.h>
#include <unistd.h>

namespace service {

[[gnu::always_inline]] inline Ort::Value make_input(Ort::AllocatorWithDefaultOptions& allocator) {
  const int64_t shape = 256;
  return Ort::Value::CreateTensor<float>(allocator, &shape, 1);  // made here
}

}  // namespace service

int main() {
  Ort::AllocatorWithDefaultOptions allocator;
  for (int round = 0; round < 250; ++round) {
    [[maybe_unused]] const OrtValue* leaked = service::make_input(allocator).release();  // called here
    usleep(12000);
  }
}
