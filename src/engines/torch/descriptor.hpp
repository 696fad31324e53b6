// PyTorch's CPU tensor storage. Its default allocator gets every block from two functions that libc10 exports, so
// they can be hooked by name, with no need for the C++ ABI of the user's build.
#pragma once

#include "engines/descriptor.hpp"

// c10::alloc_cpu(size_t) and c10::free_cpu(void*)
#define TENURE_TORCH_ENTRIES(ENTRY)       \
  ENTRY(_ZN3c109alloc_cpuEm, allocate, 1) \
  ENTRY(_ZN3c108free_cpuEPv, release, 1)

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
