#include "hook/refusal.hpp"

#include <stdexcept>

#include "hook/imports.hpp"

namespace tenure::hook {

void throw_in_host(const char* message) {
  // std::__throw_runtime_error(const char*)
  if (void* thrower = symbol_in("libstdc++.so.6", "_ZSt21__throw_runtime_errorPKc"))
    reinterpret_cast<void (*)(const char*)>(thrower)(message);
  throw std::runtime_error(message);
}

}  // namespace tenure::hook
