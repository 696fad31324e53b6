#include <cinttypes>
#include <cstdio>
#include <tenure/tenure.hpp>

int main() try {
  const tenure_space gpu = TENURE_CUDA(0);
  const tenure::Scope model("model");
  const tenure::Stream stream(model, gpu);
  const tenure::Buffer state = model.allocate(4096, {.name = "state", .space = gpu, .flags = TENURE_MIRRORED});
  const tenure::Workspace step(model, "step", {.space = gpu, .stream = stream.handle()});

  for (uint8_t token = 1; token <= 100; ++token) {
    const tenure::Buffer scratch = step.allocate(1 << 20);
    scratch.fill(token, stream);  // a kernel would take scratch.lease(tenure::Side::kDevice, access, stream)
    state.copy_from(scratch.view(0, 4096), stream);
    step.reset();
  }

  // The first lease waits for the stream and downloads. The second finds the host side current.
  for (int reader = 0; reader < 2; ++reader) {
    std::printf("state: %d\n", *state.lease(tenure::Side::kHost, tenure::Access::kRead).get<uint8_t>());
  }
  std::printf("downloads: %" PRIu64 "\n", tenure::traffic(gpu, TENURE_TO_HOST).copies);
  std::printf("workspace: %" PRIu64 " bytes\n", tenure::figures(gpu).workspace_bytes);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
