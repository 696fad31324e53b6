// The C ABI's own work, and the C++ wrapper. The rules themselves are tested in the lifetime layer.
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <atomic>
#include <random>
#include <tenure/tenure.hpp>
#include <thread>

namespace tenure {
namespace {

using testing::HasSubstr;

// Every call that takes a handle, with `handle` in one place and good values elsewhere.
std::vector<tenure_status> statuses_with(tenure_handle handle, const Object& good) {
  tenure_handle made = 1;
  tenure_lease lease{sizeof lease};
  tenure_usage usage{sizeof usage};
  return {tenure_scope_create(handle, "scope", 0, &made),
          tenure_seal(handle, 1),
          tenure_set_budget(handle, TENURE_HOST, 1),
          tenure_scope_usage(handle, TENURE_HOST, &usage),
          tenure_allocate(handle, 1, nullptr, &made),
          tenure_derive(handle, 1, nullptr, &made),
          tenure_reserve(handle, TENURE_HOST, 1, 0, &made),
          tenure_adopt(handle, &made, "type", nullptr, nullptr, &made),
          tenure_run_destructor(handle),
          tenure_move(handle, good.handle()),
          tenure_move(good.handle(), handle),
          tenure_retain(handle, good.handle()),
          tenure_retain(good.handle(), handle),
          tenure_unretain(good.handle(), handle),
          tenure_lease_acquire(handle, TENURE_READ, 0, &lease),
          tenure_scope_of(handle, &made)};
}

TEST(Core, BadHandlesGiveAStatusAndChangeNothing) {
  const Scope scope("scope");
  const Object good = scope.allocate(10);
  const tenure_handle stale = scope.allocate(10).handle();
  const Lease lease = good.lease();
  const std::string before = scope.list().text();

  std::mt19937_64 random(1);
  std::vector<tenure_handle> forged{
      0, 1, UINT64_MAX, stale + (uint64_t{1} << 32), good.handle() + 100, good.handle() & UINT32_MAX};
  for (int count = 0; count < 100; ++count) forged.push_back(random());
  for (const tenure_handle handle : forged) {
    tenure_report* report = nullptr;
    for (const tenure_status status : statuses_with(handle, good)) {
      EXPECT_TRUE(status == TENURE_INVALID_HANDLE || status == TENURE_WRONG_KIND) << handle;
    }
    EXPECT_EQ(tenure_close(handle), TENURE_INVALID_HANDLE);
    EXPECT_EQ(tenure_unload(handle, 0), TENURE_INVALID_HANDLE);
    EXPECT_EQ(tenure_abandon(handle), TENURE_INVALID_HANDLE);
    EXPECT_EQ(tenure_why(handle, &report), TENURE_INVALID_HANDLE);
    EXPECT_LT(tenure_lease_release(handle), 0);
  }
  for (const tenure_status status : statuses_with(stale, good)) {
    EXPECT_TRUE(status == TENURE_CLOSED || status == TENURE_WRONG_KIND);
  }
  for (const tenure_status status : statuses_with(lease.handle(), good)) EXPECT_EQ(status, TENURE_WRONG_KIND);
  EXPECT_EQ(tenure_close(stale), TENURE_ALREADY_CLOSED);
  EXPECT_EQ(tenure_close(tenure_process_scope()), TENURE_INVALID_ARGUMENT);
  EXPECT_EQ(tenure_lease_release(good.handle()), TENURE_WRONG_KIND);
  EXPECT_STREQ(tenure_last_error(), "this call needs a lease, but the handle is that of an object");
  EXPECT_EQ(scope.list().text(), before);
}

TEST(Core, BadArgumentsAreNamed) {
  const Scope scope("scope");
  const auto refusal = [&](uint64_t bytes, tenure_buffer_options options) {
    tenure_handle made = 1;
    EXPECT_EQ(tenure_allocate(scope.handle(), bytes, &options, &made), TENURE_INVALID_ARGUMENT);
    EXPECT_EQ(made, 0);
    return std::string(tenure_last_error());
  };
  constexpr uint32_t kSize = sizeof(tenure_buffer_options);
  EXPECT_THAT(refusal(UINT64_MAX, {kSize}), HasSubstr("2^56"));
  EXPECT_THAT(refusal(1, {0}), HasSubstr("sizeof"));
  EXPECT_THAT(refusal(1, {.size = kSize, .site = 999999}), HasSubstr("site"));
  EXPECT_THAT(refusal(1, {.size = kSize, .name = std::string(2000, 'x').c_str()}), HasSubstr("1,024"));
  EXPECT_THAT(refusal(1, {.size = kSize, .space = 66}), HasSubstr("space"));
  EXPECT_THAT(refusal(1, {.size = kSize, .flags = 64}), HasSubstr("flag"));
  EXPECT_THAT(refusal(1, {.size = kSize, .alignment = 96}), HasSubstr("power of two"));
  EXPECT_EQ(tenure_allocate(scope.handle(), 1, nullptr, nullptr), TENURE_INVALID_ARGUMENT);
  EXPECT_EQ(tenure_snapshot(), TENURE_UNAVAILABLE);
  EXPECT_EQ(scope.usage().peak_bytes, 0);
  std::thread([] { EXPECT_STREQ(tenure_last_error(), ""); }).join();
}

TEST(Core, StructsMayBeOlderOrNewer) {
  const Scope scope("scope");
  struct {
    tenure_buffer_options known;
    uint64_t later;
  } options{{.size = sizeof options}, 0};
  tenure_handle made = 0;
  EXPECT_EQ(tenure_allocate(scope.handle(), 1, &options.known, &made), TENURE_OK);
  options.later = 1;
  EXPECT_EQ(tenure_allocate(scope.handle(), 1, &options.known, &made), TENURE_INVALID_ARGUMENT);
  options.known = {.size = offsetof(tenure_buffer_options, alignment), .alignment = 3};
  EXPECT_EQ(tenure_allocate(scope.handle(), 1, &options.known, &made), TENURE_OK);

  struct {
    tenure_usage known;
    uint64_t later;
  } usage{{.size = sizeof usage}, 7};
  EXPECT_EQ(tenure_scope_usage(scope.handle(), TENURE_HOST, &usage.known), TENURE_OK);
  EXPECT_EQ(std::tuple(usage.known.size, usage.known.live_count, usage.later), std::tuple(sizeof usage, 2U, 0U));
}

TEST(Core, NamesAndSizes) {
  tenure_space space = 0;
  uint64_t bytes = 0;
  EXPECT_EQ(tenure_space_parse("cuda:12", &space), TENURE_OK);
  EXPECT_EQ(space, TENURE_CUDA(12));
  EXPECT_EQ(tenure_space_parse("cuda:64", &space), TENURE_INVALID_ARGUMENT);
  EXPECT_EQ(tenure_size_parse("64M", &bytes), TENURE_OK);
  EXPECT_EQ(bytes, 64 << 20);
  EXPECT_EQ(tenure_size_parse("lots", &bytes), TENURE_INVALID_ARGUMENT);
  EXPECT_STREQ(tenure_status_name(TENURE_HELD), "HELD");
  EXPECT_STREQ(tenure_status_name(TENURE_INTERNAL), "INTERNAL");
  EXPECT_STREQ(tenure_status_name(INT32_MIN), "UNKNOWN");
}

TEST(Core, SitesComeFromBindingsLinesOrTheCaller) {
  const Scope scope("scope");
  const tenure_frame frame{sizeof frame, TENURE_JAVA, "App.load", "App.java", 11};
  Site site;
  check(tenure_site_register(&frame, 1, &site.id));
  EXPECT_THAT(scope.allocate(1, {}, site).why().text(), HasSubstr("App.java:11 (App.load)"));
  EXPECT_EQ(scope.allocate(1).why().at(0).line, __LINE__);
  for (const bool whole_stack : {false, true}) {
    tenure_capture_stacks(whole_stack);
    EXPECT_THAT(scope.allocate(1, {}, Site{}).why().text(), HasSubstr("capi_core_test+0x"));
  }
  tenure_capture_stacks(false);
}

TEST(Core, BuffersAreAlignedAndZeroed) {
  const Scope scope("scope");
  std::memset(scope.allocate(500, {.alignment = 4096}).lease().get(), 1, 500);
  const Lease lease = scope.allocate(500, {.zeroed = true, .alignment = 4096}).lease();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(lease.get()) % 4096, 0);
  EXPECT_EQ(std::count(lease.get<char>(), lease.get<char>() + 500, 0), 500);
}

TEST(Core, AContainerCountsAgainstItsScopeAndMayOutliveIt) {
  Scope scope("scope");
  scope.set_budget(10'000);
  MemoryResource resource(scope);
  {
    std::pmr::vector<int> numbers(1000, 7, &resource);
    EXPECT_GE(scope.usage().live_bytes, 4000);
    EXPECT_THROW(numbers.resize(3000), OutOfMemory);
    EXPECT_EQ(scope.close(), CloseResult::kHeld);
    EXPECT_EQ(numbers.back(), 7);
  }
  EXPECT_TRUE(scope.is_destroyed());
}

TEST(Core, AForkedChildHasHostObjectsButNotTheDevices) {
  Scope scope("scope");
  int freed = 0;
  const Object host = scope.allocate(10);
  const Object device = scope.adopt(&freed, "tensor", [](int* count) { ++*count; }, {.space = TENURE_CUDA(0)});
  std::atomic<bool> done = false;
  // It stays clear of malloc, which AddressSanitizer does not make safe across fork.
  std::atomic<bool> warm = false;
  std::thread busy([&] {
    for (; !done; warm = true) host.lease().release();
  });
  while (!warm) std::this_thread::yield();
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      *host.lease().get<char>() = 1;
      const bool refused = tenure_close(device.handle()) == TENURE_FORKED;
      scope.close();
      _exit(refused && freed == 0 && device.is_destroyed() ? 0 : 1);
    }
    int status = 1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  busy.join();
  scope.close();
  EXPECT_EQ(freed, 1);
}

}  // namespace
}  // namespace tenure
