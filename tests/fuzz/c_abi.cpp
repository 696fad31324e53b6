// Sequences of calls to the C ABI, with live, dead and made-up handles, also from inside destructors and callbacks.
// Devices are those of the CUDA test driver. At the end everything is closed, and nothing may be left.
#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "cuda_driver/control.h"
#include "fuzz.hpp"
#include "tenure/tenure.h"

namespace tenure::fuzz {
namespace {

constexpr tenure_space kSpaces = TENURE_CUDA(3);

tenure_status checked(tenure_status status) {
  require(status != TENURE_INTERNAL && status != TENURE_DRIVER_ERROR, tenure_last_error());
  require(status >= 0 || *tenure_last_error(), "a failure is explained");
  return status;
}

void read_all(const tenure_report* report) {
  std::string text = tenure_report_text(report);
  for (size_t index = 0; index < tenure_report_count(report); ++index) {
    const tenure_entry& entry = *tenure_report_entry(report, index);
    require(entry.parent <= index, "an entry's parent comes before it");
    for (const char* part : {entry.type, entry.name, entry.scope, entry.function, entry.file}) text = part;
  }
}

class Program {
 public:
  explicit Program(Input input) : input_(input) {}

  void run() {
    test_cuda_hold_streams(input_.flag());
    while (!input_.rest().empty()) call();
    close_everything();
    require(foreign_blocks_ == 0, "each destructor ran once");
    require(test_cuda_violations() == 0, "the driver's rules were kept");
  }

 private:
  // A foreign block is from malloc, so that ASan sees a destructor that runs early or twice.
  static void* allocate_foreign(uint64_t bytes, void* program) {
    if (bytes > 1 << 22) return nullptr;
    ++static_cast<Program*>(program)->foreign_blocks_;
    return std::malloc(bytes + 1);
  }

  static int destroy(void* block, void* program) {
    const int failure = static_cast<Program*>(program)->call_back();
    std::free(block);
    --static_cast<Program*>(program)->foreign_blocks_;
    return failure;
  }

  static void defer(tenure_handle object, void* program) {
    auto& self = *static_cast<Program*>(program);
    const std::lock_guard lock(self.mutex_);
    self.deferred_.push_back(object);
  }

  static void on_pressure(void* program, tenure_space, uint64_t) { static_cast<Program*>(program)->call_back(); }

  int call_back() {
    if (gettid() != getpid() || depth_ == 3) return 0;
    ++depth_;
    for (uint32_t calls = input_.below(3); calls > 0; --calls) call();
    --depth_;
    return input_.below(8) == 7;
  }

  bool run_deferred() {
    std::unique_lock lock(mutex_);
    const std::vector<tenure_handle> objects = std::exchange(deferred_, {});
    lock.unlock();
    for (const tenure_handle object : objects) checked(tenure_run_destructor(object));
    return !objects.empty();
  }

  tenure_handle handle() {
    const uint32_t choice = input_.below(256);
    if (choice == 255) return input_.number();
    if (choice == 254) return handles_.back() ^ uint64_t { 1 } << input_.below(64);
    return handles_[handles_.size() - 1 - choice % handles_.size()];
  }
  tenure_handle maybe_handle() { return input_.below(4) == 3 ? handle() : 0; }
  tenure_handle owner() { return input_.flag() ? handle() : handles_.front(); }
  tenure_space space() { return input_.below(32) == 31 ? word() : input_.below(kSpaces); }
  tenure_site site() { return input_.below(32) == 31 ? word() : site_; }
  uint32_t word() { return static_cast<uint32_t>(input_.number()); }
  uint64_t alignment() { return input_.below(4) == 3 ? input_.number() : 0; }

  // Either little, or more than any machine has.
  uint64_t bytes() {
    const uint64_t number = input_.number();
    return number >> 48 ? number : number % (3 << 20);
  }

  const char* name() {
    static const std::string too_long(1025, 'n');
    const char* names[] = {"a", "b", nullptr, "", "a/b", "{}%s\n\xff", too_long.c_str() + 1, too_long.c_str()};
    return names[input_.below(std::size(names))];
  }

  // As from an older header, now and then.
  template <class Struct>
  const auto* sized(Struct&& given) {
    given.size = input_.below(16) == 15 ? input_.below(sizeof given / 8) * 8 : sizeof given;
    return &given;
  }

  tenure_status keep(tenure_status status, const tenure_handle& made) {
    require((status < 0) == (made == 0), "there is a handle after a success, and none after a failure");
    if (made) handles_.push_back(made);
    return status;
  }

  void call() {
    const uint32_t choice = input_.below(64);
    const tenure_status status = choice < 12   ? make(choice)
                                 : choice < 32 ? change(choice - 12)
                                 : choice < 44 ? use_bytes(choice - 32)
                                 : choice < 56 ? ask(choice - 44)
                                               : plan(choice - 56);
    if (checked(status) < 0) read_all(tenure_last_report());
  }

  tenure_status make(uint32_t choice) {
    tenure_handle made = 1;
    const tenure_handle parent = owner();
    const uint64_t size = bytes();
    const tenure_space where = space();
    const char* label = name();
    const tenure_site from = site();
    switch (choice) {
      case 0:
        return keep(tenure_scope_create(parent, label, from, &made), made);
      case 1:
        return keep(tenure_reserve(parent, where, size, from, &made), made);
      case 2: {
        const tenure_handle base = handle();
        return keep(tenure_view(input_.flag() ? parent : 0, base, input_.number(), size, label, from, &made), made);
      }
      case 3:
        return keep(input_.flag() ? tenure_stream_wrap(parent, where, nullptr, from, &made)
                                  : tenure_stream_create(parent, where, from, &made),
                    made);
      case 4: {
        tenure_workspace_options options{0, from, label, where, input_.below(4), size, input_.below(3), maybe_handle()};
        return keep(tenure_workspace_create(parent, sized(options), &made), made);
      }
      case 5:
        return keep(tenure_arena_create(parent, label, from, &made), made);
      case 6:
      case 7: {
        const bool wrap = choice == 7;
        void* block = allocate_foreign(wrap ? size % 4096 : 0, this);
        const tenure_adopt_options options{sizeof options, from,
                                           label,          wrap ? tenure_space{TENURE_HOST} : where,
                                           input_.flag(),  wrap ? size % 4096 : size,
                                           this,           input_.below(4) == 3 ? defer : nullptr,
                                           maybe_handle()};
        const tenure_status status = wrap ? tenure_wrap(parent, block, destroy, &options, &made)
                                          : tenure_adopt(parent, block, name(), destroy, &options, &made);
        if (status < 0) destroy(block, this);
        return keep(status, made);
      }
      default: {
        tenure_buffer_options options{0,           from,          label, where, input_.flag() ? input_.below(64) : 0,
                                      alignment(), maybe_handle()};
        const auto allocate = choice == 8 ? tenure_derive : tenure_allocate;
        return keep(allocate(parent, size, sized(options), &made), made);
      }
    }
  }

  tenure_status change(uint32_t choice) {
    const tenure_handle one = handle();
    switch (choice) {
      case 0:
        return tenure_seal(one, input_.flag());
      case 1: {
        const tenure_space where = space();
        return tenure_set_budget(one, where, input_.number());
      }
      case 2:
        return tenure_move(one, owner());
      case 3:
      case 4:
        return tenure_retain(one, handle());
      case 5:
        return tenure_unretain(one, handle());
      case 6:
        return tenure_lease_release(one);
      case 7:
        return tenure_unload(one, 0);
      case 8:
        checked(tenure_abandon(one));
        return tenure_drain();
      case 9:
        run_deferred();
        return tenure_run_destructor(one);
      case 10:
        return tenure_workspace_reset(one);
      case 11:
        return tenure_collect(one, nullptr);
      case 12:
        return tenure_restore(one);
      case 13:
        return input_.flag() ? tenure_release_context(space()) : tenure_purge(space(), nullptr);
      case 14:
        return tenure_stream_synchronize(one);
      case 15:
        return tenure_stream_wait(one, handle());
      case 16:
        return (input_.flag() ? tenure_remove_pressure_callback : tenure_add_pressure_callback)(on_pressure, this);
      case 17:
        return input_.below(4) == 3 ? tenure_release_graph_memory() : tenure_close(one);
      default:
        return tenure_close(one);
    }
  }

  tenure_status lease(tenure_handle object, bool with_options) {
    tenure_lease made{sizeof made};
    tenure_lease_options options{0, site(), input_.below(4), input_.below(4), maybe_handle(), input_.below(3)};
    const tenure_status status = with_options ? tenure_lease_with(object, sized(options), &made)
                                              : tenure_lease_acquire(object, options.access, options.site, &made);
    if (keep(status, made.handle) < 0) return status;
    // An adopted object's size is only declared.
    if (tenure_buffer_info info{sizeof info}; tenure_buffer_inspect(object, &info) < 0) made.bytes = made.bytes > 0;
    if (made.space <= TENURE_PINNED && made.address && made.bytes) host_leases_.push_back(made);
    return status;
  }

  void touch_leased_memory() const {
    for (const tenure_lease& held : host_leases_) {
      if (uint32_t state = 0; tenure_state(held.handle, &state) < 0 || state != TENURE_STATE_OPEN) continue;
      volatile char* memory = static_cast<char*>(held.address);
      memory[0] = memory[held.bytes - 1];
    }
  }

  tenure_status use_bytes(uint32_t choice) {
    const tenure_handle one = handle();
    const tenure_handle stream = maybe_handle();
    const uint64_t numbers[] = {input_.number(), input_.number(), input_.number()};
    std::string own(numbers[1] % 512, 'x');
    switch (choice) {
      case 0:
        return tenure_fill(one, 7, stream);
      case 1:
        return tenure_copy(one, handle(), stream);
      case 2:
        return tenure_copy_range(one, numbers[0], handle(), numbers[1], numbers[2], stream);
      case 3:
        return tenure_write(one, numbers[0], own.data(), own.size());
      case 4:
        return tenure_read(one, numbers[0], own.data(), own.size());
      case 5:
        return tenure_set_encoding(one, numbers[0], numbers[1], numbers[2]);
      case 6:
        if (void* block = tenure_malloc(bytes())) blocks_.push_back(block);
        return TENURE_OK;
      case 7:
        if (!blocks_.empty()) tenure_free(std::exchange(blocks_[numbers[0] % blocks_.size()], nullptr));
        return TENURE_OK;
      case 8:
        touch_leased_memory();
        return TENURE_OK;
      default:
        return lease(one, choice != 9);
    }
  }

  tenure_status ask(uint32_t choice) {
    const tenure_handle one = handle();
    const tenure_space where = space();
    switch (choice) {
      case 0: {
        tenure_usage usage{sizeof usage};
        return tenure_scope_usage(one, where, &usage);
      }
      case 1: {
        tenure_workspace_info info{sizeof info};
        return tenure_workspace_inspect(one, &info);
      }
      case 2: {
        tenure_space_figures figures{sizeof figures};
        return tenure_space_inspect(where, &figures);
      }
      case 3: {
        tenure_traffic traffic{sizeof traffic};
        return tenure_device_traffic(where, input_.below(6), &traffic);
      }
      case 4: {
        tenure_handle scope = 0;
        return tenure_scope_of(one, &scope);
      }
      case 5:
        return tenure_site_register(sized(tenure_frame{0, input_.below(5), name(), name(), input_.below(4)}), 1,
                                    &site_);
      case 6:
        return tenure_snapshot();
      default: {
        tenure_report* report = nullptr;
        const auto question = choice == 7 ? tenure_describe : choice < 10 ? tenure_list : tenure_why;
        const tenure_status status = question(one, &report);
        read_all(report);
        // A report also shows handles that tenure made for itself.
        const tenure_entry* entry = tenure_report_entry(report, input_.below(8));
        if (entry && entry->handle) handles_.push_back(entry->handle);
        tenure_report_free(report);
        return status;
      }
    }
  }

  tenure_status plan(uint32_t choice) {
    if (depth_ > 0) return TENURE_OK;  // the plan may be in use
    if (!plan_) checked(tenure_plan_create(&plan_));
    const uint32_t slot = input_.below(3);
    switch (choice) {
      case 0: {
        const tenure_plan_slot own{sizeof own, TENURE_HOST, 0, 0, allocate_foreign, destroy, this};
        return tenure_plan_add_slot(plan_, slot == 2 ? &own : sized(tenure_plan_slot{0, space(), bytes(), bytes()}),
                                    nullptr);
      }
      case 1: {
        tenure_plan_buffer buffer{0,
                                  slot,
                                  name(),
                                  bytes(),
                                  alignment(),
                                  static_cast<int64_t>(input_.number()),
                                  static_cast<int64_t>(input_.number())};
        return tenure_plan_add_buffer(plan_, sized(buffer), nullptr);
      }
      case 2:
      case 3: {
        const uint32_t sources[] = {input_.below(8), input_.below(8)};
        tenure_plan_node node{0,
                              slot,
                              name(),
                              bytes(),
                              alignment(),
                              sources,
                              input_.below(3),
                              input_.below(4),
                              input_.below(9),
                              input_.below(8),
                              input_.number()};
        return tenure_plan_add_node(plan_, sized(node), nullptr);
      }
      case 4: {
        const tenure_plan_options options{sizeof options, slot, 1, 1};
        return tenure_plan_solve(plan_, &options);
      }
      case 5:
        return tenure_plan_reserve(plan_, handle(), site_);
      case 6: {
        tenure_plan_need need{sizeof need};
        tenure_plan_place place{sizeof place};
        checked(tenure_plan_get_need(plan_, slot, &need));
        const tenure_status status = tenure_plan_get_place(plan_, input_.below(8), &place);
        if (place.buffer) handles_.push_back(place.buffer);
        return status;
      }
      default:
        tenure_plan_free(std::exchange(plan_, nullptr));
        return TENURE_OK;
    }
  }

  void close_everything() {
    const tenure_handle process = handles_.front();
    touch_leased_memory();
    tenure_plan_free(plan_);
    while (tenure_remove_pressure_callback(on_pressure, this) == TENURE_OK) continue;
    for (void* block : blocks_) tenure_free(block);
    for (const tenure_handle one : handles_) {
      checked(tenure_lease_release(one));
      checked(tenure_close(one));
    }
    test_cuda_reset();
    checked(tenure_seal(process, 0));
    for (tenure_space each = 0; each < kSpaces; ++each) checked(tenure_set_budget(process, each, TENURE_UNLIMITED));
    // The leases of queued work end on a thread of tenure's.
    for (int waited_ms = 0; run_deferred() || !all_given_back(); ++waited_ms) {
      tenure_report* left = nullptr;
      if (waited_ms == 5000) tenure_why(process, &left);
      require(!left, tenure_report_text(left));
      if (waited_ms > 0) usleep(1000);
      checked(tenure_purge(TENURE_ALL_SPACES, nullptr));
    }
  }

  bool all_given_back() const {
    for (tenure_space each = 0; each < kSpaces; ++each) {
      tenure_usage usage{sizeof usage};
      checked(tenure_scope_usage(handles_.front(), each, &usage));
      // The blocks of tenure_malloc are one object, which stays.
      if (usage.live_bytes > 0 || usage.live_count > (each == TENURE_HOST)) return false;
    }
    return foreign_blocks_ == 0;
  }

  Input input_;
  std::vector<tenure_handle> handles_{tenure_process_scope()};
  std::vector<tenure_lease> host_leases_;
  std::vector<void*> blocks_;
  tenure_plan* plan_ = nullptr;
  tenure_site site_ = 0;
  int depth_ = 0;
  std::atomic<int> foreign_blocks_ = 0;
  std::mutex mutex_;
  std::vector<tenure_handle> deferred_;
};

}  // namespace
}  // namespace tenure::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tenure_set_pressure_window(0);
  tenure::fuzz::Program({data, size}).run();
  return 0;
}
