#pragma once

#include <span>

#include "engines/watcher.hpp"

namespace tenure::engines::onnxruntime {

std::span<const Entry> entries();

}  // namespace tenure::engines::onnxruntime
