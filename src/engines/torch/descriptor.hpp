// PyTorch's tensor storage. Its default allocator gets every block from two functions that libc10 exports, and the
// GPU's tells two others of each. So they can be hooked by name, with no need for the C++ ABI of the user's build.
#pragma once

#include "engines/descriptor.hpp"

// c10::alloc_cpu, free_cpu, reportMemoryUsageToProfiler and reportOutOfMemoryToProfiler
// clang-format off
#define TENURE_TORCH_ENTRIES(ENTRY) \
  ENTRY(_ZN3c109alloc_cpuEm, allocate, 1) \
  ENTRY(_ZN3c108free_cpuEPv, release, 1) \
  ENTRY(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE, report_use, 5) \
  ENTRY(_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE, report_refusal, 4)
// clang-format on

namespace tenure::engines::torch {

inline constexpr const char* kName = "PyTorch";

inline constexpr Type kStorage{"torch.Storage", kName};
inline constexpr Type kPoolBlocks{"torch.Allocator", kName, Level::kPoolBlocks};
inline constexpr const Type* kTypes[] = {&kStorage, &kPoolBlocks};

// DJL puts its version in front of a library's name.
inline constexpr Mark kModules[] = {{Text::kModule, "*libtorch.so"},      {Text::kModule, "*libtorch_cpu.so"},
                                    {Text::kModule, "*libtorch_cuda.so"}, {Text::kModule, "libtorch_python.so"},
                                    {Text::kModule, "*libc10.so"},        {Text::kModule, "*libc10_cuda.so"},
                                    {Text::kModule, "*libdjl_torch.so"}};
inline constexpr Mark kBindings[] = {{Text::kPythonFile, "*-packages/torch/*"},
                                     {Text::kPythonFile, "*/.cache/torch/*"},
                                     {Text::kPythonFile, "*/torchinductor_*"},
                                     {Text::kCSharpFunction, "TorchSharp.*"}};

inline constexpr Advice kAdvice[] = {
    {record::kLeak, &kStorage, Language::kJava,
     "These arrays belong to an NDManager that stays open. Make them in a manager of the request's own: try (NDManager "
     "request = manager.newSubManager()) { ... }"},
    {record::kLeak, &kStorage, Language::kPython,
     "A tensor lives as long as any reference, view or autograd graph needs it. Drop the reference, keep "
     "tensor.item() or a small .clone() instead, and infer under torch.inference_mode()."},
    {record::kEngineCache, &kStorage, Language::kPython,
     "This is no leak: PyTorch keeps what its busiest moment needed, and nvidia-smi counts that as used. To give it "
     "back, call torch.cuda.empty_cache(). If that frees little, start with "
     "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
     true},
    {record::kEngineCache, &kStorage, std::nullopt,
     "This is no leak: PyTorch keeps what its busiest moment needed, and nvidia-smi counts that as used. To give it "
     "back, call c10::cuda::CUDACachingAllocator::emptyCache(), which DJL has as JniUtils.emptyCudaCache().",
     true},
    {record::kOutOfMemory, &kStorage, std::nullopt,
     "Drop the largest holders first, or use a smaller batch. If much was free inside the cache, start with "
     "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
     true},
};

inline constexpr std::string_view kKernelCacheAdvice =
    "This is no leak: oneDNN keeps a kernel for each input shape, by default up to 1,024. Pad inputs to a few shapes, "
    "or "
    "lower ONEDNN_PRIMITIVE_CACHE_CAPACITY and LRU_CACHE_CAPACITY.";
inline constexpr KnownCache kKnownCaches[] = {{"dnnl_primitive_create*", kKernelCacheAdvice},
                                              {"dnnl::impl::primitive_create*", kKernelCacheAdvice},
                                              {"dnnl::impl::cpu::x64::jit_*", kKernelCacheAdvice},
                                              {"Xbyak::*", kKernelCacheAdvice}};

inline constexpr Descriptor kDescriptor{
    .name = kName,
    .types = kTypes,
    .modules = kModules,
    .bindings = kBindings,
    .advice = kAdvice,
    .inner_caches = "With PyTorch, ONEDNN_PRIMITIVE_CACHE_CAPACITY and LRU_CACHE_CAPACITY limit such caches.",
    .weights = &kStorage,
    .known_caches = kKnownCaches};

}  // namespace tenure::engines::torch
