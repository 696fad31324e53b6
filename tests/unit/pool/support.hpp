#pragma once

#include <gtest/gtest.h>

#include <optional>

#include "backend/error.hpp"

namespace tenure {

// The fault and message that `body` throws.
template <class Body>
testing::AssertionResult fails_with(backend::Fault fault, const std::string& words, Body body) {
  try {
    body();
  } catch (const backend::Error& error) {
    if (error.fault == fault && std::string(error.what()).find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "fault " << static_cast<int>(error.fault) << ": " << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

// For what cannot be undone, such as losing a device.
template <class Body>
void in_new_process(Body body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    body();
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int part = 0; part < result.total_part_count(); ++part) std::cerr << result.GetTestPartResult(part);
    _exit(result.Failed());
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace tenure
