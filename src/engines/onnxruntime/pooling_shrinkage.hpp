// The engine fails a run that asks to shrink a CPU allocator which is not its own arena. The pool gives memory back by
// itself, so the CPU is left out of that run option.
#pragma once

#include "engines/onnxruntime/api.hpp"

namespace tenure::engines::onnxruntime {

using AddRunSetting = Status(OrtRunOptions* options, const char* key, const char* value);

// Calls `add`, the engine's AddRunConfigEntry.
Status add_without_cpu_shrinkage(AddRunSetting* add, OrtRunOptions* options, const char* key,
                                 const char* value) noexcept;

// Has the engine's table do that from now on, where the system allows it. Call it under the SetupLock.
void leave_out_cpu_shrinkage(const Api& api);

}  // namespace tenure::engines::onnxruntime
