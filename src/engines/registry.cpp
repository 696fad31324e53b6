#include "engines/registry.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "engines/descriptors.hpp"
#include "engines/folders.hpp"
#include "runtimes/authors.hpp"

namespace tenure::engines {
namespace {

#define TENURE_ADDRESS(engine) &engine::kDescriptor,
constexpr const Descriptor* kDescriptors[] = {TENURE_ENGINES(TENURE_ADDRESS)};

#define TENURE_MARKS(engine) engine::kDescriptor.modules, engine::kDescriptor.bindings,
constexpr runtimes::Marks kMarks[] = {TENURE_ENGINES(TENURE_MARKS)};

template <class Test>
const Descriptor* first_engine(Test test) {
  const auto* found = std::ranges::find_if(kDescriptors, [&](const Descriptor* engine) { return test(*engine); });
  return found == std::end(kDescriptors) ? nullptr : *found;
}

}  // namespace

std::span<const Descriptor* const> descriptors() { return kDescriptors; }

const Descriptor* engine_named(std::string_view name) {
  return first_engine([&](const Descriptor& engine) { return engine.name == name; });
}

const Descriptor* engine_of_module(std::string_view path) {
  const std::string_view name = file_name(path);
  return first_engine([&](const Descriptor& engine) {
    return std::ranges::any_of(engine.modules, [&](const Mark& mark) { return mark.matches(name); });
  });
}

bool is_drivers_module(std::string_view path) {
  const Descriptor* engine = engine_of_module(path);
  return engine && engine->is_driver;
}

record::Containment containment_of(std::string_view type) {
  for (const Type* known : {&record::kMallocBlock, &record::kMapping, &record::kWatchedArray}) {
    if (known->name == type) return known->containment();
  }
  for (const Descriptor* engine : kDescriptors) {
    for (const Type* known : engine->types) {
      if (known->name == type) return known->containment();
    }
  }
  return {Level::kObject};
}

runtimes::Author author_of_module(std::string_view path) { return runtimes::author_of_module(path, kMarks); }

runtimes::Author author_of(const Frame& frame) { return runtimes::author_of(frame, kMarks); }

bool is_users(const Frame& frame) { return frame.is_own ? *frame.is_own : author_of(frame) == runtimes::Author::kUser; }

}  // namespace tenure::engines
