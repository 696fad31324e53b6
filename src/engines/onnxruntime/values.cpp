#include "engines/onnxruntime/values.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "base/text.hpp"
#include "hook/locked_source.hpp"

namespace tenure::engines::onnxruntime {
namespace {

// The only way to learn an element's size is to copy it out, so a long sequence is measured at a sample.
constexpr size_t kMostElementsMeasured = 64;
constexpr int kDeepestNesting = 4;

uint64_t dense_bytes(const Api& api, const OrtValue* value, const decltype(kGetTensorTypeAndShape)& shape_of) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  if (!api.ask(shape_of, value, &info)) return 0;
  int type = 0;
  size_t count = 0;
  const bool known = api.ask(kGetTensorElementType, info, &type) && api.ask(kGetTensorShapeElementCount, info, &count);
  api[kReleaseTensorTypeAndShapeInfo](info);
  if (!known) return 0;
  if (static_cast<size_t>(type) < std::size(kElementBits) && type != kStringElement) {
    return (count * kElementBits[type] + 7) / 8;
  }
  size_t bytes = 0;
  return api.ask(type == kStringElement ? kGetStringTensorDataLength : kGetTensorSizeInBytes, value, &bytes) ? bytes
                                                                                                             : 0;
}

uint64_t sparse_bytes(const Api& api, const OrtValue* value) {
  const auto indices = [&](int kind) {
    size_t count = 0;
    const void* data = nullptr;
    return api.ask(kGetSparseTensorIndices, value, kind, &count, &data) ? count : 0;
  };
  int format = 0;
  api.ask(kGetSparseTensorFormat, value, &format);
  const uint64_t bytes = dense_bytes(api, value, kGetSparseTensorValuesTypeAndShape);
  if (format == kCooFormat) return bytes + sizeof(int64_t) * indices(kCooIndices);
  if (format == kCsrFormat) return bytes + sizeof(int64_t) * (indices(kCsrInnerIndices) + indices(kCsrOuterIndices));
  return format == kBlockFormat ? bytes + sizeof(int32_t) * indices(kBlockIndices) : bytes;
}

bool is_tensor(const Api& api, const OrtValue* value) {
  int present = 0;
  int tensor = 0;
  return api.ask(kHasValue, value, &present) && present && api.ask(kIsTensor, value, &tensor) && tensor;
}

// The direct question allocates nothing, but older engines lack it and it refuses strings.
uint64_t tensor_bytes(const Api& api, const OrtValue* value) {
  size_t bytes = 0;
  return api.ask(kGetTensorSizeInBytes, value, &bytes) ? bytes : dense_bytes(api, value, kGetTensorTypeAndShape);
}

void add_bytes(const Api& api, const OrtValue* value, Object& object, int depth) {
  if (is_tensor(api, value)) {
    object.bytes += tensor_bytes(api, value);
    // A sequence's elements lie together.
    const OrtMemoryInfo* memory = nullptr;
    if (api.ask(kGetTensorMemoryInfo, value, &memory)) object.space = space_of(api, memory);
    return;
  }
  int present = 0;
  int type = 0;
  if (!api.ask(kHasValue, value, &present) || !present || !api.ask(kGetValueType, value, &type)) return;
  if (type == kSparseValue) object.bytes += sparse_bytes(api, value);
  size_t count = 0;
  OrtAllocator* allocator = nullptr;
  if ((type != kSequenceValue && type != kMapValue) || depth == kDeepestNesting ||
      !api.ask(kGetValueCount, value, &count) || count == 0 || !api.ask(kGetAllocatorWithDefaultOptions, &allocator)) {
    return;
  }
  const size_t measured = std::min(count, kMostElementsMeasured);
  const uint64_t before = object.bytes;
  for (size_t at = 0; at < measured; ++at) {
    OrtValue* element = nullptr;
    if (!api.ask(kGetValue, value, static_cast<int>(at * count / measured), allocator, &element)) continue;
    add_bytes(api, element, object, depth + 1);
    api[kReleaseValue](element);
  }
  object.bytes = before + (object.bytes - before) * count / measured;
  if (measured < count) object.accuracy = record::Accuracy::kDeclared;
}

class SharedOutputs final : public hook::LockedSource {
 public:
  // Whether another live value already has this one's data.
  bool join(const Api& api, const OrtValue* value) {
    void* data = nullptr;
    if (!is_tensor(api, value) || !api.ask(kGetTensorMutableData, const_cast<OrtValue*>(value), &data) || !data)
      return false;
    const std::lock_guard lock(mutex_);
    // First, so that every value in `data_` is counted even if memory runs out.
    size_t& sharers = sharers_[data];
    if (data_.emplace(value, data).second) return ++sharers > 1;
    if (sharers == 0) sharers_.erase(data);
    return false;
  }

  void leave(const OrtValue* value) {
    const std::lock_guard lock(mutex_);
    const auto entry = data_.extract(value);
    if (entry && --sharers_.find(entry.mapped())->second == 0) sharers_.erase(entry.mapped());
  }

 private:
  std::unordered_map<const OrtValue*, const void*> data_;
  std::unordered_map<const void*, size_t> sharers_;
};

// Null until an output is bound, so that releasing needs no memory.
constinit std::atomic<SharedOutputs*> known_outputs = nullptr;

SharedOutputs& shared_outputs() { return *(known_outputs = &source<SharedOutputs>()); }

}  // namespace

std::string space_of(const Api& api, const OrtMemoryInfo* memory) {
  const char* name = nullptr;
  int device = 0;
  if (!api.ask(kMemoryInfoGetName, memory, &name) || !name || std::string_view(name) == "Cpu") return "host";
  if (std::string_view(name).ends_with("Pinned")) return "pinned";
  api.ask(kMemoryInfoGetId, memory, &device);
  return strf("{}:{}", lower_case(name), device);
}

Object measure(const Api& api, const OrtValue* value, StackId stack) {
  Object object{&kValueType, stack};
  add_bytes(api, value, object, 0);
  return object;
}

Object measure_parts(const Api& api, Values parts, size_t count, StackId stack) {
  Object object{&kValueType, stack};
  for (size_t at = 0; at < count; ++at) add_bytes(api, parts[at], object, 1);
  return object;
}

void output_bound(const Api& api, const OrtValue* value) { shared_outputs().join(api, value); }

void bound_output_made(const Api& api, const OrtValue* value, StackId stack) {
  const bool measurable = is_tensor(api, value) || !api.binds_to_devices;
  if (!measurable) notice("Sequences that are bound to a device are counted, but their bytes are not.");
  Object object = measurable ? measure(api, value, stack) : Object{&kValueType, stack};
  object.borrowed = shared_outputs().join(api, value);
  made(value, object);
}

void stop_sharing(const OrtValue* value) noexcept {
  if (SharedOutputs* known = known_outputs) known->leave(value);
}

}  // namespace tenure::engines::onnxruntime
