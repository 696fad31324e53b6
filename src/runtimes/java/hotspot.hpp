// Reads HotSpot's own structures, at the offsets that it exports for debuggers. JVMTI cannot be used inside malloc: it
// assumes that the thread is in native code, and may wait for a safepoint.
#pragma once

#include <pthread.h>

#include <optional>
#include <string_view>

#include "base/proc.hpp"
#include "base/stack.hpp"
#include "runtimes/java/abi.hpp"

namespace tenure::runtimes::java {

class HotSpot {
 public:
  enum class State { kInNative, kInVm, kOther };

  struct Thread {
    Interface* jni;
    State state;
  };

  // Call it on a Java thread, in native code. Nothing if this JVM lacks a field, or reads otherwise than JVMTI says.
  static std::optional<HotSpot> examine(Interface* jni, Interface* tools, void* any_class);

  // The value of a static pointer of the JVM's, or null.
  static const char* static_pointer(const char* type, const char* name);

  // The addresses that the collector has reserved.
  static std::optional<proc::Range> heap_range();

  // Nothing unless the calling thread is one of the program's, and has left Java code in an orderly way.
  std::optional<Thread> this_thread() const;

  // For a method that is on the calling thread's stack, and so stays loaded.
  std::optional<Frame> name(void* method_id, int bytecode) const;
  // The C function behind a native method that has been bound.
  uintptr_t native_function(void* method_id) const;

 private:
  bool find_offsets();
  bool find_thread(Interface* jni);
  bool agrees_with(Interface* jni, Interface* tools, void* any_class) const;
  std::string_view text_of(const char* symbol) const;
  uint32_t line_at(const char* constant_method, int bytecode) const;

  size_t thread_state_ = 0, thread_anchor_ = 0, anchor_stack_ = 0, anchor_code_ = 0;
  size_t method_constants_ = 0, method_size_ = 0;
  size_t constants_pool_ = 0, constants_flags_ = 0, constants_code_size_ = 0, constants_name_ = 0, constants_size_ = 0;
  size_t pool_class_ = 0, pool_source_file_ = 0, pool_size_ = 0;
  size_t class_name_ = 0, symbol_length_ = 0, symbol_text_ = 0;
  size_t in_native_ = 0, in_vm_ = 0;
  unsigned excluded_bytes_ = 0;  // from the numbers in a table of lines; it differs between versions

  pthread_key_t thread_key_ = 0;
  size_t jni_in_thread_ = 0;
  const void* thread_class_ = nullptr;  // the compiler's and the collector's threads have others
};

}  // namespace tenure::runtimes::java
