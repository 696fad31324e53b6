// The process's sets of models, with the threads that work for them. include/tenure/models.h states the rules of each
// call. All of it is thread-safe, and fails by throwing lifetime::Failure, InputError or std::bad_alloc.
#pragma once

#include <span>

#include "record/recorder.hpp"
#include "residency/state.hpp"

namespace tenure::residency {

enum class SetId : uint64_t {};
enum class LeaseId : uint64_t {};

inline constexpr size_t kMostInOneLease = 64;

SetId create(std::string_view name, Budget budget, std::unique_ptr<Gauge> gauge);
Budget budget_of(SetId set);
void add(SetId set, std::string_view name, const Recipe& recipe, bool replaces);
void pin(SetId set, std::string_view name, bool pinned);

struct Asking {
  Duration timeout{};
  StackId site = StackId::kUnknown;
  void (*notify)(void*) = nullptr;
  void* context = nullptr;
};
// These two are true once it is granted, and then fill `objects`.
bool request(SetId set, std::span<const char* const> names, const Asking& asking, LeaseId& lease, void** objects);
bool await(LeaseId lease, Duration patience, void** objects);
// False if it had ended.
bool release(LeaseId lease);

void unload(SetId set, std::string_view name, Duration timeout);
lifetime::Report why(SetId set);
tenure_model_stats stats(SetId set, std::optional<std::string_view> name, Space space);
tenure_status close(SetId set);

// It also holds the lock across fork.
record::Source& snapshot_source();

}  // namespace tenure::residency
