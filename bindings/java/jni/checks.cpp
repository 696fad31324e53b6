// The agent's per-test checks. It is there only under `tenure run`.
#include <dlfcn.h>

#include <algorithm>

#include "base/modules.hpp"
#include "bridge.hpp"
#include "engines/registry.hpp"

namespace tenure::java {
namespace {

template <class Signature>
Signature* agents(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

}  // namespace

void add_checks(Methods& methods) {
  methods.add("checkMark", [](JNIEnv*) -> uint64_t {
    const auto mark = agents<uint64_t()>("tenure_private_check_mark");
    return mark ? mark() : 0;
  });
  methods.add("checkCount",
              [](JNIEnv*, uint64_t mark) { return agents<int64_t(uint64_t)>("tenure_private_check_count")(mark); });
  methods.add("checkExplain", [](JNIEnv* env, uint64_t mark) {
    std::string text(1 << 16, '\0');
    text.resize(
        agents<size_t(uint64_t, char*, size_t)>("tenure_private_check_explain")(mark, text.data(), text.size()));
    return to_java(env, text.c_str());
  });
  methods.add("hasEngine",
              [](JNIEnv*) -> jboolean { return std::ranges::any_of(loaded_libraries(), engines::engine_of_module); });
}

}  // namespace tenure::java
