#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <tenure/tenure.hpp>

#ifndef TENURE_REAL_DRIVER
#include "cuda_driver/control.h"
#endif

namespace tenure {

inline constexpr uint64_t kMega = 1 << 20;
inline constexpr tenure_space kGpu = TENURE_CUDA(0);

// The status and the message of a C call.
inline testing::AssertionResult refused(tenure_status found, tenure_status wanted, const std::string& words = "") {
  const std::string message = found < 0 ? tenure_last_error() : "";
  if (found == wanted && message.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << tenure_status_name(found) << ": " << message;
}

template <class Body>
tenure_status status_of(const Body& body) {
  try {
    body();
    return TENURE_OK;
  } catch (const Error& error) {
    return error.status();
  } catch (const OutOfMemory& error) {
    return error.status();
  }
}
#define EXPECT_REFUSED(call, ...) EXPECT_TRUE(refused(status_of([&] { (void)(call); }), __VA_ARGS__))

inline std::string contents(const Buffer& buffer) {
  std::string text(buffer.bytes(), '?');
  buffer.read(0, text.data(), text.size());
  return text;
}

// On a real driver it skips the test if there is no GPU. On the test driver it checks that no rule of CUDA was broken.
class Buffers : public testing::Test {
 protected:
  void SetUp() override {
    if (device_count() > 0) return;
    ASSERT_EQ(std::getenv("TENURE_REQUIRE_GPU"), nullptr) << "there is no CUDA device";
    GTEST_SKIP() << "there is no CUDA device";
  }

  void TearDown() override {
    hold_streams(false);
    EXPECT_NO_THROW(scope.unload(std::chrono::seconds(20)));
#ifndef TENURE_REAL_DRIVER
    test_cuda_reset();
    EXPECT_EQ(test_cuda_violations(), 0);
#endif
  }

  // Queued work then runs only when something waits for it, which shows every missing wait.
  static void hold_streams([[maybe_unused]] bool hold) {
#ifndef TENURE_REAL_DRIVER
    if (hold) test_cuda_hold_streams(1);
    if (!hold) test_cuda_reset();
#endif
  }

  Buffer make(tenure_space space, uint64_t bytes, uint32_t flags = 0) const {
    return scope.allocate(bytes, {.space = space, .flags = flags});
  }
  Buffer make(tenure_space space, const std::string& text, uint32_t flags = 0) const {
    Buffer buffer = make(space, text.size(), flags);
    buffer.write(0, text.data(), text.size());
    return buffer;
  }
  // The bytes behind a lease, whichever side that is.
  Buffer behind(const Lease& lease, tenure_space space) const {
    const tenure_adopt_options options{.size = sizeof options, .space = space, .bytes = lease.bytes()};
    tenure_handle made = 0;
    check(tenure_wrap(scope.handle(), lease.get(), nullptr, &options, &made));
    return Object::own(made);
  }

  Scope scope{"test"};
};

}  // namespace tenure
