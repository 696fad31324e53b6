// The programs here print "key: value" lines. With SCOPE_BUDGET in the environment they call the library.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <optional>
#include <string_view>
#include <tenure/tenure.hpp>

inline std::optional<tenure::Scope> scope_if_wanted() {
  const char* budget = std::getenv("SCOPE_BUDGET");
  if (!budget) return std::nullopt;
  tenure::Scope scope("engine");
  scope.set_budget(std::strtoull(budget, nullptr, 10));
  return scope;
}

inline void show(const char* key, const std::string& value) {
  std::printf("%s: %s\n", key, value.substr(0, value.find('\n')).c_str());
}
inline void show(const char* key, uint64_t value) { show(key, std::to_string(value)); }

inline uint64_t digest(const float* values, size_t count) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(values), count * sizeof(float)});
}

inline tenure_usage usage_of(const std::optional<tenure::Scope>& scope) {
  tenure_usage usage{sizeof usage};
  tenure_scope_usage(scope ? scope->handle() : tenure_process_scope(), TENURE_HOST, &usage);
  return usage;
}

inline uint64_t resident() {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<uint64_t>(getpagesize());
}
