// Usage: allocating_program SCENARIO. Four seconds of malloc and mmap, with no engine.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

namespace {

constexpr double kSeconds = 4;
constexpr size_t kBlock = 16 << 10;
constexpr double kLeakedPerSecond = 15e6;

void* volatile sink;

void touch(void* block, size_t bytes) {
  std::memset(block, 1, bytes);
  sink = block;
}

void* map(size_t bytes) { return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

void churn() {
  static void* blocks[512];
  static size_t state = 1;
  for (int round = 0; round < 1000; ++round) {
    state = state * 6364136223846793005 + 1442695040888963407;
    void*& block = blocks[state >> 55];
    std::free(block);
    block = std::malloc(16 + (state >> 20) % 8192);
  }
  munmap(map(1 << 20), 1 << 20);
}

[[gnu::noinline]] void leak(std::string_view how) {
  void* block = nullptr;
  if (how == "malloc" || how == "cache") block = std::malloc(kBlock);                       // malloc
  if (how == "new") block = new char[kBlock];                                               // new
  if (how == "aligned" && posix_memalign(&block, 256, kBlock) != 0) std::abort();           // aligned
  if (how == "mmap") block = mmap(nullptr, kBlock, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // mmap
  if (block) touch(block, kBlock);
}

void fragment() {
  std::vector<void*> blocks(20'000);
  for (void*& block : blocks) touch(block = std::malloc(8000), 8000);
  for (size_t at = 0; at + 1 < blocks.size(); ++at) {
    if (at % 100) std::free(blocks[at]);
  }
}

void keep_a_stack() {
  char frame[512 << 10];
  touch(frame, sizeof frame);
  pause();
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view scenario = count > 1 ? arguments[1] : "";
  if (scenario.starts_with("fragment")) fragment();
  if (scenario == "fragment-trimmed") malloc_trim(0);
  const auto began = std::chrono::steady_clock::now();
  double due = 0;
  const auto seconds = [&] { return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count(); };
  while (seconds() < kSeconds) {
    churn();
    while (due < seconds() && (scenario != "cache" || due < kSeconds / 3)) {
      due += scenario == "threads" ? 0.05 : kBlock / kLeakedPerSecond;
      leak(scenario);
      if (scenario == "threads") std::thread(keep_a_stack).detach();
    }
    usleep(1000);
  }
}
