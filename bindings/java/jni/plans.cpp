// plan.h.
#include "tenure/plan.h"

#include "bridge.hpp"

namespace tenure::java {

void add_plans(Methods& methods) {
  methods.add("createPlan", [](JNIEnv*) { return result_of<tenure_plan*>(tenure_plan_create); });
  methods.add("freePlan", [](JNIEnv*, tenure_plan* plan) { tenure_plan_free(plan); });
  methods.add("addSlot", [](JNIEnv*, tenure_plan* plan, tenure_space space, uint64_t capacity, uint64_t max_chunk) {
    const tenure_plan_slot slot{sizeof slot, space, capacity, max_chunk};
    return result_of<uint32_t>(tenure_plan_add_slot, plan, &slot);
  });
  methods.add("addBuffer", [](JNIEnv*, tenure_plan* plan, uint32_t slot, const Text& name, uint64_t bytes,
                              uint64_t alignment, int64_t lower, int64_t upper) {
    const tenure_plan_buffer buffer{sizeof buffer, slot, name, bytes, alignment, lower, upper};
    return result_of<uint32_t>(tenure_plan_add_buffer, plan, &buffer);
  });
  methods.add("addNode",
              [](JNIEnv* env, tenure_plan* plan, uint32_t slot, const Text& name, uint64_t bytes, uint64_t alignment,
                 jintArray given, uint32_t in_place, uint32_t flags, uint32_t view_of, uint64_t view_offset) {
                const jsize count = env->GetArrayLength(given);
                std::vector<uint32_t> sources(static_cast<size_t>(count));
                env->GetIntArrayRegion(given, 0, count, reinterpret_cast<jint*>(sources.data()));
                const tenure_plan_node node{
                    sizeof node, slot,  name,    bytes,      alignment, sources.data(), static_cast<uint32_t>(count),
                    in_place,    flags, view_of, view_offset};
                return result_of<uint32_t>(tenure_plan_add_node, plan, &node);
              });
  methods.add("solve", [](JNIEnv*, tenure_plan* plan, jboolean search, uint32_t time_limit_ms, uint32_t threads) {
    const tenure_plan_options options{sizeof options, search ? 0 : uint32_t{TENURE_PLAN_NO_SEARCH}, time_limit_ms,
                                      threads};
    check(tenure_plan_solve(plan, &options));
  });
  methods.add("need", [](JNIEnv* env, tenure_plan* plan, uint32_t slot) {
    const auto need = result_of<tenure_plan_need>(tenure_plan_get_need, plan, slot);
    return to_java(env,
                   {need.space, need.first_slot, need.fit, need.optimal, need.chunk_count, need.required_bytes,
                    need.lower_bound_bytes, need.reused_bytes, need.refused_bytes, static_cast<uint64_t>(need.status)});
  });
  methods.add("place", [](JNIEnv* env, tenure_plan* plan, uint32_t index) {
    const auto place = result_of<tenure_plan_place>(tenure_plan_get_place, plan, index);
    return to_java(env, {place.first_slot, place.chunk, place.offset, place.buffer});
  });
  methods.add("createArena", [](JNIEnv*, Handle owner, const Text& name, tenure_site site) {
    return result_of(tenure_arena_create, owner, name, site);
  });
  methods.add("reservePlan", [](JNIEnv*, tenure_plan* plan, Handle arena, tenure_site site) {
    check(tenure_plan_reserve(plan, arena, site));
  });
}

}  // namespace tenure::java
