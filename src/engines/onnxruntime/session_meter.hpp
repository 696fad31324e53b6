// The engine does not say what a session takes, and a model's file says little: loading folds, packs and copies.
#pragma once

#include "engines/hooking.hpp"
#include "engines/onnxruntime/pooling.hpp"
#include "hook/meter.hpp"

namespace tenure::engines::onnxruntime {

// Makes a call that builds a session, and returns how much more the thread holds after it. That includes blocks of the
// pool, since reports take an engine's objects to lie inside those.
int64_t growth_during(auto call) {
  const Pooling* pool = pools() ? pools()->of_onnxruntime : nullptr;
  const hook::Meter meter;
  if (pool) pool->start_tally();
  call();
  const auto pooled = static_cast<int64_t>(pool ? pool->end_tally() : 0);
  return meter.change() + pooled;
}

}  // namespace tenure::engines::onnxruntime
