// core.h, but for what calls back into Java.
#include "tenure/pool.h"

#include "bridge.hpp"
#include "tenure/adapters.h"

namespace tenure::java {
namespace {

void add_process(Methods& methods) {
  methods.add("version", [](JNIEnv* env) { return to_java(env, tenure_version()); });
  methods.add("parseSpace",
              [](JNIEnv*, const Text& name) { return result_of<tenure_space>(tenure_space_parse, name); });
  methods.add("parseSize", [](JNIEnv*, const Text& text) { return result_of<uint64_t>(tenure_size_parse, text); });
  methods.add("setPressureWindow", [](JNIEnv*, uint32_t milliseconds) { tenure_set_pressure_window(milliseconds); });
  methods.add("record", [](JNIEnv*, const Text& folder) { check(tenure_record(folder)); });
  methods.add("snapshot", [](JNIEnv*) { check(tenure_snapshot()); });
  methods.add("trim", [](JNIEnv*) { tenure_trim(); });
  methods.add("abandon", [](JNIEnv*, tenure_handle handle) { check(tenure_abandon(handle)); });
  methods.add("drain", [](JNIEnv*) { check(tenure_drain()); });
}

void add_scopes(Methods& methods) {
  methods.add("processScope", [](JNIEnv*) { return tenure_process_scope(); });
  methods.add("createScope", [](JNIEnv*, Handle owner, const Text& name, tenure_site site) {
    return result_of(tenure_scope_create, owner, name, site);
  });
  methods.add("seal", [](JNIEnv*, Handle scope, jboolean sealed) { check(tenure_seal(scope, sealed)); });
  methods.add("setBudget", [](JNIEnv*, Handle scope, tenure_space space, uint64_t bytes) {
    check(tenure_set_budget(scope, space, bytes));
  });
  methods.add("usage", [](JNIEnv* env, Handle scope, tenure_space space) {
    const auto usage = result_of<tenure_usage>(tenure_scope_usage, scope, space);
    return to_java(env, {usage.live_count, usage.live_bytes, usage.peak_bytes, usage.limit_bytes});
  });
}

void add_objects(Methods& methods) {
  methods.add("allocate", [](JNIEnv*, Handle owner, jboolean derive, uint64_t bytes, const Text& name,
                             tenure_space space, uint32_t flags, uint64_t alignment, Handle stream, tenure_site site) {
    const tenure_buffer_options options{sizeof options, site, name, space, flags, alignment, stream};
    return result_of(derive ? tenure_derive : tenure_allocate, owner, bytes, &options);
  });
  methods.add("reserve", [](JNIEnv*, Handle owner, tenure_space space, uint64_t bytes, tenure_site site) {
    return result_of(tenure_reserve, owner, space, bytes, site);
  });
  methods.add("move", [](JNIEnv*, Handle moved, Handle owner) { check(tenure_move(moved, owner)); });
  methods.add("retain", [](JNIEnv*, Handle holder, Handle target) { check(tenure_retain(holder, target)); });
  methods.add("unretain", [](JNIEnv*, Handle holder, Handle target) { check(tenure_unretain(holder, target)); });
  methods.add("release", [](JNIEnv*, tenure_handle lease) { check(tenure_lease_release(lease)); });
  methods.add("close", [](JNIEnv*, Handle closed) { return check(tenure_close(closed)); });
  methods.add("unload", [](JNIEnv*, Handle closed, uint32_t timeout_ms) { check(tenure_unload(closed, timeout_ms)); });
  methods.add("state", [](JNIEnv*, tenure_handle handle) { return result_of<uint32_t>(tenure_state, handle); });
  methods.add("scopeOf", [](JNIEnv*, Handle member) { return result_of(tenure_scope_of, member); });
}

void add_engines(Methods& methods) {
  methods.add("poolOnnxRuntime", [](JNIEnv*, Handle scope, OrtSessionOptions* options) {
    check(tenure_pool_onnxruntime(scope, nullptr, options));
  });
  methods.add("poolLlama", [](JNIEnv*, Handle scope) { check(tenure_pool_llama(scope)); });
  methods.add("poolTorch", [](JNIEnv*, Handle scope) { check(tenure_pool_torch(scope)); });
}

void add_reports(Methods& methods) {
  methods.add("why", [](JNIEnv*, tenure_handle handle) { return result_of<tenure_report*>(tenure_why, handle); });
  methods.add("list", [](JNIEnv*, Handle owner) { return result_of<tenure_report*>(tenure_list, owner); });
  methods.add("describe", [](JNIEnv*, Handle subject) { return result_of<tenure_report*>(tenure_describe, subject); });
  methods.add("freeReport", [](JNIEnv*, tenure_report* report) { tenure_report_free(report); });
  methods.add("reportText",
              [](JNIEnv* env, tenure_report* report) { return to_java(env, tenure_report_text(report)); });
  methods.add("reportCount", [](JNIEnv*, tenure_report* report) { return tenure_report_count(report); });
  methods.add("entryNumbers", [](JNIEnv* env, tenure_report* report, uint32_t index) {
    const tenure_entry& entry = *tenure_report_entry(report, index);
    return to_java(env, {entry.role, entry.parent, entry.kind, entry.state, entry.accuracy, entry.space, entry.line,
                         entry.handle, entry.count, entry.bytes, entry.limit_bytes});
  });
  methods.add("entryText", [](JNIEnv* env, tenure_report* report, uint32_t index, uint32_t field) {
    const tenure_entry& entry = *tenure_report_entry(report, index);
    const char* const fields[] = {entry.type, entry.name, entry.scope, entry.function, entry.file};
    return to_java(env, fields[field]);
  });
}

}  // namespace

void add_lifetimes(Methods& methods) {
  for (const auto add : {add_process, add_scopes, add_objects, add_engines, add_reports}) add(methods);
}

}  // namespace tenure::java
