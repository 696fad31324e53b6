/* A program written against the released C API. Never edit it: if it fails, the library broke its promise.
 * It needs a CUDA driver with one device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenure/tenure.h>

static void expect(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "client.c:%d failed; the last error is: %s\n", line, tenure_last_error());
  exit(1);
}
#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == TENURE_OK)

static int count_call(void* object, void* calls) {
  (void)object;
  ++*(int*)calls;
  return 0;
}

static void count_pressure(void* calls, tenure_space space, uint64_t bytes) {
  (void)space, (void)bytes;
  ++*(int*)calls;
}

static void postpone(tenure_handle object, void* slot) { *(tenure_handle*)slot = object; }

static tenure_handle allocate(tenure_handle owner, uint64_t bytes, const char* name, tenure_space space,
                              uint32_t flags) {
  const tenure_buffer_options options = {
      .size = sizeof options, .site = TENURE_HERE, .name = name, .space = space, .flags = flags};
  tenure_handle buffer = 0;
  OK(tenure_allocate(owner, bytes, &options, &buffer));
  return buffer;
}

static void names(void) {
  tenure_space space = TENURE_HOST;
  uint64_t bytes = 0;
  EXPECT(tenure_abi_level() >= 1 && strlen(tenure_version()) > 0);
  EXPECT(strstr(tenure_status_name(TENURE_OVER_BUDGET), "OVER_BUDGET") != NULL);
  OK(tenure_space_parse("cuda:0", &space));
  EXPECT(space == TENURE_CUDA(0) && strcmp(tenure_space_name(TENURE_PINNED), "pinned") == 0);
  OK(tenure_size_parse("1.5 KiB", &bytes));
  EXPECT(bytes == 1536);
}

static void holds(tenure_handle scope) {
  const tenure_handle weights = allocate(scope, 4096, "weights", TENURE_HOST, TENURE_ZEROED);
  const tenure_handle context = allocate(scope, 64, "context", TENURE_HOST, 0);
  const tenure_frame frame = {
      .size = sizeof frame, .language = TENURE_JAVA, .function = "App.run", .file = "App.java", .line = 7};
  tenure_site site = 0;
  tenure_lease lease = {.size = sizeof lease};
  tenure_report* report = NULL;
  uint32_t state = 0;
  OK(tenure_site_register(&frame, 1, &site));
  OK(tenure_lease_acquire(weights, TENURE_READ, site, &lease));
  EXPECT(lease.bytes == 4096 && ((const char*)lease.address)[4095] == 0);
  OK(tenure_retain(context, weights));
  EXPECT(tenure_retain(weights, context) == TENURE_WOULD_CYCLE);
  EXPECT(tenure_close(weights) == TENURE_HELD);
  EXPECT(tenure_close(weights) == TENURE_ALREADY_CLOSED);
  EXPECT(tenure_unload(weights, 0) == TENURE_STILL_HELD);
  OK(tenure_why(weights, &report));
  EXPECT(strstr(tenure_report_text(report), "context") && strstr(tenure_report_text(report), "App.java"));
  EXPECT(tenure_report_count(report) >= 3 && tenure_report_entry(report, 0)->state == TENURE_STATE_HELD);
  tenure_report_free(report);
  OK(tenure_lease_release(lease.handle));
  OK(tenure_unretain(context, weights));
  OK(tenure_state(weights, &state));
  EXPECT(state == TENURE_STATE_DESTROYED);
  OK(tenure_describe(context, &report));
  EXPECT(strcmp(tenure_report_entry(report, 0)->name, "context") == 0);
  tenure_report_free(report);
  OK(tenure_abandon(context));
  OK(tenure_drain());
}

static void budgets(tenure_handle scope) {
  tenure_handle inner = 0, made = 0, derived = 0;
  tenure_usage usage = {.size = sizeof usage};
  tenure_report* report = NULL;
  int pressed = 0;
  OK(tenure_scope_create(scope, "inner", TENURE_NO_SITE, &inner));
  OK(tenure_set_budget(inner, TENURE_HOST, 8192));
  tenure_set_pressure_window(0);
  OK(tenure_add_pressure_callback(count_pressure, &pressed));
  EXPECT(tenure_allocate(inner, 8193, NULL, &made) == TENURE_OVER_BUDGET);
  EXPECT(pressed > 0 && tenure_report_count(tenure_last_report()) > 0);
  OK(tenure_remove_pressure_callback(count_pressure, &pressed));
  made = allocate(scope, 4096, "moved", TENURE_HOST, 0);
  OK(tenure_move(made, inner));
  OK(tenure_derive(made, 1024, NULL, &derived));
  OK(tenure_scope_of(derived, &made));
  OK(tenure_scope_usage(inner, TENURE_HOST, &usage));
  EXPECT(made == inner && usage.live_count == 2 && usage.live_bytes == 5120 && usage.limit_bytes == 8192);
  OK(tenure_list(inner, &report));
  EXPECT(tenure_report_count(report) == 3);
  tenure_report_free(report);
  OK(tenure_seal(inner, 1));
  EXPECT(tenure_allocate(inner, 1, NULL, &made) == TENURE_SEALED);
}

static void foreign_objects(tenure_handle scope) {
  static char engine[64], memory[64];
  int destroyed = 0;
  tenure_handle made = 0, postponed = 0;
  tenure_adopt_options options = {.size = sizeof options, .name = "engine", .bytes = 64, .context = &destroyed};
  OK(tenure_wrap(scope, memory, count_call, &options, &made));
  OK(tenure_fill(made, 9, 0));
  EXPECT(tenure_close(made) == TENURE_RELEASED && memory[63] == 9 && destroyed == 1);
  OK(tenure_reserve(scope, TENURE_HOST, 64, TENURE_HERE, &options.reservation));
  OK(tenure_adopt(scope, engine, "Engine", count_call, &options, &made));
  EXPECT(tenure_close(made) == TENURE_RELEASED && destroyed == 2);
  options = (tenure_adopt_options){.size = sizeof options, .context = &postponed, .executor = postpone};
  OK(tenure_adopt(scope, engine, "Engine", NULL, &options, &made));
  EXPECT(tenure_close(made) >= 0 && postponed == made);
  OK(tenure_run_destructor(postponed));
}

static void buffers(tenure_handle scope) {
  const tenure_handle text = allocate(scope, 64, "text", TENURE_HOST, TENURE_ZEROED | TENURE_LONG_LIVED);
  const tenure_handle packed = allocate(scope, 64, "packed", TENURE_HOST, TENURE_ENCODED);
  tenure_buffer_info info = {.size = sizeof info};
  tenure_handle view = 0;
  char word[4] = "";
  uint64_t freed = 0;
  OK(tenure_write(text, 8, "abc", 4));
  OK(tenure_view(0, text, 8, 4, "word", TENURE_HERE, &view));
  OK(tenure_copy_range(packed, 0, view, 1, 3, 0));
  OK(tenure_read(packed, 0, word, 3));
  EXPECT(strcmp(word, "bc") == 0 && tenure_read(view, 1, word, 4) == TENURE_OUT_OF_RANGE);
  OK(tenure_set_encoding(packed, 3, 100, 7));
  OK(tenure_buffer_inspect(packed, &info));
  EXPECT(info.bytes == 3 && info.capacity == 64 && info.decoded_bytes == 100 && info.encoding == 7);
  OK(tenure_collect(packed, &freed));
  EXPECT(freed == 64 && tenure_read(packed, 0, word, 1) == TENURE_COLLECTED);
  OK(tenure_restore(packed));
}

static void workspaces(tenure_handle scope) {
  const tenure_workspace_options options = {.size = sizeof options, .overflow = TENURE_FAIL, .bytes = 4096};
  tenure_workspace_info info = {.size = sizeof info};
  tenure_handle workspace = 0, made = 0;
  OK(tenure_workspace_create(scope, &options, &workspace));
  OK(tenure_allocate(workspace, 4096, NULL, &made));
  EXPECT(tenure_allocate(workspace, 1, NULL, &made) == TENURE_OUT_OF_MEMORY);
  EXPECT(tenure_workspace_reset(workspace) == TENURE_RELEASED);
  OK(tenure_workspace_inspect(workspace, &info));
  EXPECT(info.cycles == 1 && info.capacity_bytes == 4096 && info.used_bytes == 0);
}

static void devices(tenure_handle scope) {
  const tenure_handle mirror = allocate(scope, 256, "mirror", TENURE_CUDA(0), TENURE_MIRRORED);
  const tenure_handle pinned = allocate(scope, 256, "pinned", TENURE_PINNED, 0);
  const tenure_lease_options options = {.size = sizeof options, .access = TENURE_READ, .side = TENURE_HOST_SIDE};
  tenure_lease lease = {.size = sizeof lease};
  tenure_traffic traffic = {.size = sizeof traffic};
  tenure_space_figures figures = {.size = sizeof figures};
  tenure_handle first = 0, second = 0;
  uint32_t count = 0;
  OK(tenure_device_count(&count));
  OK(tenure_stream_create(scope, TENURE_CUDA(0), TENURE_HERE, &first));
  OK(tenure_stream_wrap(scope, TENURE_CUDA(0), NULL, TENURE_HERE, &second));
  OK(tenure_fill(pinned, 5, 0));
  OK(tenure_copy(mirror, pinned, first));
  OK(tenure_stream_wait(second, first));
  OK(tenure_stream_synchronize(second));
  OK(tenure_lease_with(mirror, &options, &lease));
  EXPECT(count == 1 && ((const char*)lease.address)[255] == 5);
  OK(tenure_lease_release(lease.handle));
  OK(tenure_device_traffic(TENURE_CUDA(0), TENURE_TO_DEVICE, &traffic));
  OK(tenure_space_inspect(TENURE_CUDA(0), &figures));
  EXPECT(traffic.bytes == 256 && figures.general_bytes >= 256);
}

static void plans(tenure_handle scope) {
  const tenure_plan_slot slot = {.size = sizeof slot, .space = TENURE_HOST, .capacity_bytes = 1024};
  const tenure_plan_options options = {.size = sizeof options, .flags = TENURE_PLAN_NO_SEARCH};
  tenure_plan_buffer buffer = {.size = sizeof buffer, .bytes = 1024, .lower = 0, .upper = 1};
  tenure_plan_node node = {.size = sizeof node, .bytes = 2048, .flags = TENURE_NODE_INPUT | TENURE_NODE_OUTPUT};
  tenure_plan_need need = {.size = sizeof need};
  tenure_plan_place place = {.size = sizeof place};
  tenure_plan* plan = NULL;
  tenure_handle arena = 0;
  OK(tenure_plan_create(&plan));
  OK(tenure_plan_add_slot(plan, &slot, NULL));
  for (; buffer.lower < 2; ++buffer.lower, ++buffer.upper) OK(tenure_plan_add_buffer(plan, &buffer, NULL));
  OK(tenure_plan_solve(plan, &options));
  OK(tenure_arena_create(scope, "arena", TENURE_HERE, &arena));
  OK(tenure_plan_reserve(plan, arena, TENURE_HERE));
  OK(tenure_plan_get_need(plan, 0, &need));
  OK(tenure_plan_get_place(plan, 1, &place));
  EXPECT(need.fit == TENURE_FITS && need.required_bytes == 1024 && place.offset == 0 && place.buffer != 0);
  tenure_plan_free(plan);
  OK(tenure_plan_create(&plan));
  OK(tenure_plan_add_slot(plan, &slot, NULL));
  OK(tenure_plan_add_node(plan, &node, NULL));
  OK(tenure_plan_solve(plan, NULL));
  OK(tenure_plan_get_need(plan, 0, &need));
  EXPECT(need.fit == TENURE_PROVEN_NOT_TO_FIT);
  tenure_plan_free(plan);
}

static void plain_blocks(void) {
  void* block = tenure_malloc(100);
  EXPECT(block && (uintptr_t)block % 64 == 0);
  tenure_free(block);
  tenure_trim();
}

int main(void) {
  tenure_handle scope = 0;
  uint64_t freed = 0;
  tenure_capture_stacks(0);
  OK(tenure_scope_create(tenure_process_scope(), "client", TENURE_HERE, &scope));
  names();
  holds(scope);
  budgets(scope);
  foreign_objects(scope);
  buffers(scope);
  workspaces(scope);
  devices(scope);
  plans(scope);
  plain_blocks();
  EXPECT(tenure_pool_llama(scope) == TENURE_UNAVAILABLE && tenure_pool_torch(scope) == TENURE_UNAVAILABLE);
  OK(tenure_record("recording"));
  OK(tenure_snapshot());
  OK(tenure_unload(scope, 10000));
  OK(tenure_release_graph_memory());
  OK(tenure_purge(TENURE_ALL_SPACES, &freed));
  OK(tenure_release_context(TENURE_CUDA(0)));
  puts("passed");
  return 0;
}
