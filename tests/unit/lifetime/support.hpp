#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "lifetime/lifetime.hpp"

namespace tenure::lifetime {

template <class Call>
Failure failure_of(Call call) {
  try {
    call();
  } catch (const Failure& failure) {
    return failure;
  }
  return {TENURE_OK, {}};
}

#define STATUS(...) failure_of([&] { __VA_ARGS__; }).status

inline Handle buffer(Handle owner, uint64_t bytes, std::string_view name = "") {
  return allocate({.owner = owner, .bytes = bytes, .name = name});
}

inline uint64_t live(Handle scope, Space space = Space::kHost) { return usage(scope, space).live_bytes; }

inline bool gone(Handle handle) { return state_of(handle) == TENURE_STATE_DESTROYED; }

// An object that calls `on_destroy`.
inline Handle watched(const ObjectSpec& spec, std::function<void()> on_destroy) {
  struct Watched : Payload {
    void destroy() override { call(); }
    std::function<void()> call;
  };
  auto payload = std::make_unique<Watched>();
  payload->call = std::move(on_destroy);
  return create(spec, std::move(payload));
}

// Each test gets a scope, and must leave nothing held.
struct InScope : testing::Test {
  ~InScope() override {
    close(top);
    EXPECT_EQ(list(process_scope()).entries.size(), 1) << list(process_scope()).text;
    EXPECT_EQ(live(process_scope()), 0);
  }
  const Handle top = create_scope(process_scope(), "top");
};

}  // namespace tenure::lifetime
