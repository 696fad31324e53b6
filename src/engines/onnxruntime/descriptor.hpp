// ONNX Runtime's values, sessions, bindings and options.
#pragma once

#include "engines/descriptor.hpp"

// The first hands out the table that has all other calls. Python's module has its own copy of the engine inside and
// makes no use of that; but Python finds the module's init function with dlsym, so the agent can step in there.
#define TENURE_ONNXRUNTIME_ENTRIES(ENTRY) \
  ENTRY(OrtGetApiBase, get_api_base, 0)   \
  ENTRY(PyInit_onnxruntime_pybind11_state, init_python_module, 0)

namespace tenure::engines::onnxruntime {

inline constexpr const char* kName = "ONNX Runtime";

inline constexpr Type kValueType{"OrtValue", kName};
inline constexpr Type kSessionType{"OrtSession", kName};
inline constexpr Type kSessionOptionsType{"OrtSessionOptions", kName};
inline constexpr Type kRunOptionsType{"OrtRunOptions", kName};
inline constexpr Type kBindingType{"OrtIoBinding", kName};
inline constexpr Type kPoolBlocks{"OrtAllocator", kName, Level::kPoolBlocks};
inline constexpr const Type* kTypes[] = {&kValueType,      &kSessionType, &kSessionOptionsType,
                                         &kRunOptionsType, &kBindingType, &kPoolBlocks};

inline constexpr Mark kModules[] = {{Text::kModule, "libonnxruntime.so*"},
                                    {Text::kModule, "libonnxruntime-*"},
                                    {Text::kModule, "libonnxruntime4j_jni.so"},
                                    {Text::kModule, "libonnxruntime_providers_*"},
                                    {Text::kModule, "onnxruntime_pybind11_state*"}};
inline constexpr Mark kBindings[] = {
    {Text::kJavaFunction, "ai.onnxruntime.*"},
    {Text::kCSharpFunction, "Microsoft.ML.*"},
    {Text::kPythonFile, "*-packages/onnxruntime/*"},
    {Text::kPythonFile, "*/onnxruntime/capi/*"},
    {Text::kNativeFunction, "Ort::*"},
    {Text::kNativeFile, "*onnxruntime_cxx_api.h"},
    {Text::kNativeFile, "*onnxruntime_cxx_inline.h"},
};

inline constexpr Advice kAdvice[] = {
    {record::kLeak, &kValueType, Language::kJava,
     "Close what this line returns, best with try-with-resources. Every OnnxTensor and OrtSession.Result needs "
     "close(), and so does each element taken from an OnnxSequence. The garbage collector never frees them."},
    {record::kLeak, &kValueType, Language::kCSharp,
     "Dispose what this line returns, best with `using`. Every OrtValue needs it, and so does the collection that "
     "Run returns."},
    {record::kLeak, &kValueType, Language::kPython,
     "An output lives as long as any view of it: a slice keeps its whole array alive. Keep a copy of the "
     "part that you need, as in output[0].copy(), or drop the reference."},
    {record::kLeak, &kValueType, std::nullopt,
     "Call ReleaseValue on each value that this line makes, or hold it in an Ort::Value. That includes every "
     "output of Run and GetBoundOutputValues, and each element from GetValue."},
    {record::kLeak, &kSessionOptionsType, Language::kNative,
     "Call ReleaseSessionOptions on these, or hold them in Ort::SessionOptions."},
    {record::kLeak, &kSessionOptionsType, Language::kJava, "Close these once the session that they made is closed."},
    {record::kLeak, &kSessionType, Language::kJava,
     "Create the OrtSession once and share it: run() is thread-safe. Call close() on a session that you replace."},
    {record::kLeak, &kSessionType, Language::kPython,
     "Create the InferenceSession once and share it: run() is thread-safe. A session is freed only when nothing refers "
     "to it, so drop the references to one that you replace."},
    {record::kLeak, &kSessionType, Language::kCSharp,
     "Create the InferenceSession once and share it: Run is thread-safe. Dispose a session that you replace."},
    {record::kLeak, &kSessionType, Language::kNative,
     "Create the session once and share it: Run is thread-safe. Call ReleaseSession on one that you replace."},
    {record::kLeak, &kRunOptionsType, Language::kNative,
     "Call ReleaseRunOptions on these, or hold them in Ort::RunOptions."},
    {record::kLeak, &kBindingType, Language::kNative,
     "Call ReleaseIoBinding on these, or hold them in Ort::IoBinding. A binding keeps its inputs and outputs alive."},
    {record::kEngineCache, &kSessionType, Language::kJava,
     "This is no leak: the device's arena keeps what its largest request needed. To give that back, run with "
     "RunOptions "
     "on which you called addRunConfigEntry(\"memory.enable_memory_arena_shrinkage\", \"gpu:{}\"), and add "
     "arena_extend_strategy=kSameAsRequested to the OrtCUDAProviderOptions. gpu_mem_limit there caps the arena.",
     true},
    {record::kEngineCache, &kSessionType, Language::kPython,
     "This is no leak: the device's arena keeps what its largest request needed. To give that back, run with "
     "RunOptions "
     "on which you called add_run_config_entry(\"memory.enable_memory_arena_shrinkage\", \"gpu:{}\"), and give the "
     "CUDAExecutionProvider the option arena_extend_strategy=kSameAsRequested. Its gpu_mem_limit caps the arena.",
     true},
    {record::kEngineCache, &kSessionType, std::nullopt,
     "This is no leak: the device's arena keeps what its largest request needed. To give that back, run with run "
     "options in which AddRunConfigEntry has set \"memory.enable_memory_arena_shrinkage\" to \"gpu:{}\", and give the "
     "CUDA provider the option arena_extend_strategy=kSameAsRequested. Its gpu_mem_limit caps the arena.",
     true},
    {record::kEngineCache, &kSessionType, Language::kJava,
     "This is no leak: the arena keeps what its largest request needed. To give that back, run with RunOptions on "
     "which you called addRunConfigEntry(\"memory.enable_memory_arena_shrinkage\", \"cpu:0\"), or turn the arena "
     "off with SessionOptions.setCPUArenaAllocator(false)."},
    {record::kEngineCache, &kSessionType, Language::kCSharp,
     "This is no leak: the arena keeps what its largest request needed. To give that back, run with RunOptions on "
     "which you called AddRunConfigEntry(\"memory.enable_memory_arena_shrinkage\", \"cpu:0\"), or turn the arena "
     "off with SessionOptions.EnableCpuMemArena = false."},
    {record::kEngineCache, &kSessionType, Language::kPython,
     "This is no leak: the arena keeps what its largest request needed. To give that back, run with RunOptions on "
     "which you called add_run_config_entry(\"memory.enable_memory_arena_shrinkage\", \"cpu:0\"), or turn the arena "
     "off with SessionOptions.enable_cpu_mem_arena = False."},
    {record::kEngineCache, &kSessionType, std::nullopt,
     "This is no leak: the arena keeps what its largest request needed. To give that back, run with run options on "
     "which you called AddRunConfigEntry(options, \"memory.enable_memory_arena_shrinkage\", \"cpu:0\"), or turn the "
     "arena off with DisableCpuMemArena."},
};

inline constexpr Descriptor kDescriptor{.name = kName,
                                        .types = kTypes,
                                        .modules = kModules,
                                        .bindings = kBindings,
                                        .advice = kAdvice,
                                        .arena_owner = &kSessionType};

}  // namespace tenure::engines::onnxruntime
