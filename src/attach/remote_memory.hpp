// Another process's memory, and the libraries in it. Their files may be gone, or in another namespace.
#pragma once

#include "attach/process.hpp"

namespace tenure::attach {

class RemoteMemory {
 public:
  explicit RemoteMemory(const Process& process);
  explicit operator bool() const { return static_cast<bool>(file_); }

  // Shorter where the rest cannot be read.
  std::string read(uintptr_t address, size_t bytes) const;
  // Zero where it cannot be read.
  template <class Value>
  Value value_at(uintptr_t address) const {
    Value value{};
    read(address, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string text_at(uintptr_t address) const;
  bool write(uintptr_t address, std::string_view bytes) const;

  // These two are about the module that begins at `base`, and give zero for none.
  uintptr_t function(uintptr_t base, std::string_view name) const;
  uintptr_t find_in_code(uintptr_t base, std::string_view bytes) const;

 private:
  Descriptor file_;
};

}  // namespace tenure::attach
