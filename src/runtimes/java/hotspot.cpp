#include "runtimes/java/hotspot.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/system.hpp"
#include "base/text.hpp"
#include "hook/symbols.hpp"
#include "runtimes/java/frames.hpp"

namespace tenure::runtimes::java {
namespace {

template <class Value>
Value field(const char* object, size_t offset) {
  Value value;
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof value);
  return value;
}

const char* pointer(const char* object, size_t offset) { return field<const char*>(object, offset); }

// One of the lists that HotSpot exports, such as gHotSpotVMStructs. Its own layout is exported too.
class Table {
 public:
  Table(const char* kind, const char* key, const char* second_key, const char* value)
      : first_(reinterpret_cast<const char*>(exported(strf("gHotSpotVM{}s", kind)))),
        stride_(exported(strf("gHotSpotVM{}EntryArrayStride", kind))),
        key_(column(kind, key)),
        second_key_(column(kind, second_key)),
        value_(column(kind, value)) {}

  template <class Value = uint64_t>
  bool find(size_t& target, std::string_view key, std::string_view second_key) const {
    for (const char* row = first_; row && stride_ && pointer(row, key_); row += stride_) {
      if (pointer(row, key_) != key || pointer(row, second_key_) != second_key) continue;
      target = field<Value>(row, value_);
      return true;
    }
    return false;
  }

 private:
  static uint64_t exported(const std::string& name) {
    const void* variable = hook::find_anywhere(name.c_str());
    return variable ? *static_cast<const uint64_t*>(variable) : 0;
  }
  static size_t column(const char* kind, const char* name) {
    return exported(strf("gHotSpotVM{}Entry{}Offset", kind, name));
  }

  const char* first_;
  size_t stride_, key_, second_key_, value_;
};

// Up to five bytes, of which a low one is the last. The lowest bit is the sign.
int read_number(const uint8_t*& next, unsigned excluded) {
  constexpr unsigned kFirstHigh = 192;
  uint32_t sum = 0;
  for (int at = 0; at < 5; ++at) {
    const unsigned byte = *next++;
    sum += (byte - excluded) << 6 * at;
    if (byte < kFirstHigh) break;
  }
  return static_cast<int>(sum >> 1) ^ -static_cast<int>(sum & 1);
}

}  // namespace

std::optional<HotSpot> HotSpot::examine(Interface* jni, Interface* tools, void* any_class) {
  HotSpot found;
  if (!found.find_offsets() || !found.find_thread(jni)) return std::nullopt;
  for (found.excluded_bytes_ = 0; found.excluded_bytes_ < 2; ++found.excluded_bytes_) {
    if (found.agrees_with(jni, tools, any_class)) return found;
  }
  return std::nullopt;
}

const char* HotSpot::static_pointer(const char* type, const char* name) {
  size_t address = 0;
  const bool is_found = Table("Struct", "TypeName", "FieldName", "Address").find(address, type, name);
  return is_found && address ? pointer(reinterpret_cast<const char*>(address), 0) : nullptr;
}

std::optional<proc::Range> HotSpot::heap_range() {
  const Table fields("Struct", "TypeName", "FieldName", "Offset");
  const char* heap = static_pointer("Universe", "_collectedHeap");
  size_t reserved = 0, start = 0, words = 0;
  if (!heap || !fields.find(reserved, "CollectedHeap", "_reserved") || !fields.find(start, "MemRegion", "_start") ||
      !fields.find(words, "MemRegion", "_word_size"))
    return std::nullopt;
  const auto begin = field<uintptr_t>(heap, reserved + start);
  const uintptr_t end = begin + field<size_t>(heap, reserved + words) * sizeof(void*);
  return begin < end ? std::optional(proc::Range{begin, end}) : std::nullopt;
}

bool HotSpot::find_offsets() {
  const Table fields("Struct", "TypeName", "FieldName", "Offset");
  const Table types("Type", "TypeName", "TypeName", "Size");
  const Table numbers("IntConstant", "Name", "Name", "Value");
  const auto size = [&](size_t& target, const char* type) { return types.find(target, type, type); };
  const auto number = [&](size_t& target, const char* name) { return numbers.find<uint32_t>(target, name, name); };
  return fields.find(thread_state_, "JavaThread", "_thread_state") &&
         fields.find(thread_anchor_, "JavaThread", "_anchor") &&
         fields.find(anchor_stack_, "JavaFrameAnchor", "_last_Java_sp") &&
         fields.find(anchor_code_, "JavaFrameAnchor", "_last_Java_pc") &&
         fields.find(method_constants_, "Method", "_constMethod") &&
         fields.find(constants_pool_, "ConstMethod", "_constants") &&
         (fields.find(constants_flags_, "ConstMethod", "_flags") ||
          fields.find(constants_flags_, "ConstMethod", "_flags._flags")) &&
         fields.find(constants_code_size_, "ConstMethod", "_code_size") &&
         fields.find(constants_name_, "ConstMethod", "_name_index") &&
         fields.find(pool_class_, "ConstantPool", "_pool_holder") &&
         fields.find(pool_source_file_, "ConstantPool", "_source_file_name_index") &&
         fields.find(class_name_, "Klass", "_name") && fields.find(symbol_length_, "Symbol", "_length") &&
         fields.find(symbol_text_, "Symbol", "_body") && size(method_size_, "Method") &&
         size(constants_size_, "ConstMethod") && size(pool_size_, "ConstantPool") &&
         number(in_native_, "_thread_in_native") && number(in_vm_, "_thread_in_vm");
}

// The JVM keeps each thread's record under a key, and its JNIEnv inside that record.
bool HotSpot::find_thread(Interface* jni) {
  constexpr size_t kLargestRecord = 8192;
  jni_in_thread_ = kLargestRecord;
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; ++key) {
    const size_t distance = reinterpret_cast<uintptr_t>(jni) - reinterpret_cast<uintptr_t>(pthread_getspecific(key));
    if (distance == 0 || distance >= jni_in_thread_) continue;
    jni_in_thread_ = distance;
    thread_key_ = key;
  }
  if (jni_in_thread_ == kLargestRecord) return false;
  const auto* thread = static_cast<const char*>(pthread_getspecific(thread_key_));
  thread_class_ = pointer(thread, 0);
  return field<uint32_t>(thread, thread_state_) == in_native_;
}

// A method's id is the address of a pointer to it, but need not stay so. Each step is proved before it is trusted.
bool HotSpot::agrees_with(Interface* jni, Interface* tools, void* any_class) const {
  const auto follow = [](const char* object, size_t offset) -> const char* {
    const bool can = object && reinterpret_cast<uintptr_t>(object) % 8 == 0 && system::is_readable(object + offset);
    return can ? pointer(object, offset) : nullptr;
  };
  int32_t count = 0;
  void** methods = nullptr;
  if (kGetClassMethods(tools, any_class, &count, &methods) != 0) return false;
  const bool agrees = std::ranges::all_of(std::span(methods, static_cast<size_t>(count)), [&](void* id) {
    const char* constants = follow(follow(static_cast<const char*>(id), 0), method_constants_);
    if (!follow(follow(follow(follow(constants, constants_pool_), pool_class_), class_name_), 0)) return false;
    const int last = field<uint16_t>(constants, constants_code_size_) - 1;
    return name(id, last) == name_frame(tools, jni, {id, last});
  });
  kDeallocate(tools, static_cast<void*>(methods));
  return agrees && count > 0;
}

std::optional<HotSpot::Thread> HotSpot::this_thread() const {
  auto* thread = static_cast<char*>(pthread_getspecific(thread_key_));
  if (!thread || pointer(thread, 0) != thread_class_ || !pointer(thread, thread_anchor_ + anchor_stack_) ||
      !pointer(thread, thread_anchor_ + anchor_code_)) {
    return std::nullopt;
  }
  const auto state = field<uint32_t>(thread, thread_state_);
  return Thread{reinterpret_cast<Interface*>(thread + jni_in_thread_), state == in_native_ ? State::kInNative
                                                                       : state == in_vm_   ? State::kInVm
                                                                                           : State::kOther};
}

std::string_view HotSpot::text_of(const char* symbol) const {
  return symbol ? std::string_view(symbol + symbol_text_, field<uint16_t>(symbol, symbol_length_)) : "";
}

// The table follows the bytecode. Most steps fit one byte.
uint32_t HotSpot::line_at(const char* constant_method, int bytecode) const {
  constexpr uint8_t kHasLines = 1;
  constexpr uint8_t kLongStep = 0xFF;
  if (bytecode < 0 || !(field<uint8_t>(constant_method, constants_flags_) & kHasLines)) return 0;
  const auto* next = reinterpret_cast<const uint8_t*>(constant_method + constants_size_ +
                                                      field<uint16_t>(constant_method, constants_code_size_));
  LineEntry entry{0, 0};
  LineEntry best{-1, 0};
  while (const uint8_t step = *next++) {
    entry.start_location += step == kLongStep ? read_number(next, excluded_bytes_) : step >> 3;
    entry.line += step == kLongStep ? read_number(next, excluded_bytes_) : step & 7;
    if (entry.start_location <= bytecode && entry.start_location > best.start_location) best = entry;
  }
  return static_cast<uint32_t>(best.line);
}

std::optional<Frame> HotSpot::name(void* method_id, int bytecode) const {
  const char* method = method_id ? pointer(static_cast<const char*>(method_id), 0) : nullptr;
  // The id of a method that was replaced holds null, or a small number.
  if (reinterpret_cast<uintptr_t>(method) < 4096) return std::nullopt;
  const char* constants = pointer(method, method_constants_);
  const char* pool = pointer(constants, constants_pool_);
  const auto text_at = [&](uint16_t index) {
    return index ? text_of(pointer(pool, pool_size_ + index * sizeof(void*))) : "";
  };
  return frame_from(text_of(pointer(pointer(pool, pool_class_), class_name_)),
                    text_at(field<uint16_t>(constants, constants_name_)),
                    text_at(field<uint16_t>(pool, pool_source_file_)), line_at(constants, bytecode));
}

uintptr_t HotSpot::native_function(void* method_id) const {
  return method_id ? field<uintptr_t>(pointer(static_cast<const char*>(method_id), 0), method_size_) : 0;
}

}  // namespace tenure::runtimes::java
