#include "base/loader_list.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>

#include <atomic>
#include <thread>

#include "base/modules.hpp"

namespace tenure {
namespace {

// Two of glibc's own, which nothing here links.
struct Library {
  const char* name;
  const char* function;
};
constexpr Library kResolver{"libresolv.so.2", "ns_initparse"};
constexpr Library kLocale{"libBrokenLocale.so.1", "__ctype_get_mb_cur_max"};

void expect_as_the_loader_says(const void* address) {
  Dl_info info;
  void* map = nullptr;
  ASSERT_TRUE(dladdr1(address, &info, &map, RTLD_DL_LINKMAP));
  const LoadedModule listed = listed_module_at(address);
  ASSERT_NE(listed.name, nullptr) << info.dli_fname;
  EXPECT_STREQ(listed.name, static_cast<link_map*>(map)->l_name);
  EXPECT_EQ(listed.begin, reinterpret_cast<uintptr_t>(info.dli_fbase));
  EXPECT_EQ(listed.dynamic_section, static_cast<link_map*>(map)->l_ld);
  EXPECT_EQ(listed.unwind_index, loaded_module_at(address).unwind_index);
  EXPECT_EQ(listed.name, listed_module_at(listed.dynamic_section).name);
}

TEST(LoaderList, FindsEveryModule) {
  std::vector<const void*> addresses;
  for_each_module([&](const dl_phdr_info& module) {
    addresses.push_back(module.dlpi_phdr);
    return false;
  });
  EXPECT_GE(addresses.size(), 4U);
  for (const void* address : addresses) expect_as_the_loader_says(address);
  EXPECT_EQ(listed_module_at(&addresses).name, nullptr);
  EXPECT_EQ(listed_module_at(nullptr).name, nullptr);
}

// More often than it has room to keep them.
TEST(LoaderList, FollowsLibrariesThatTakeEachOthersPlace) {
  for (int round = 0; round < 4500 && !HasFailure(); ++round) {
    for (const Library& library : {kResolver, kLocale}) {
      void* handle = dlopen(library.name, RTLD_NOW);
      ASSERT_NE(handle, nullptr);
      const void* function = dlsym(handle, library.function);
      expect_as_the_loader_says(function);
      dlclose(handle);
      EXPECT_TRUE(round % 2 || !listed_module_at(function).name);
    }
  }
}

TEST(LoaderList, NeitherWaitsForTheLoaderNorIsMisledByIt) {
  std::atomic<bool> is_done = false;
  std::thread loader([&] {
    while (!is_done) dlclose(dlopen(kLocale.name, RTLD_NOW));
  });
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    void* handle = dlopen(kResolver.name, RTLD_NOW);
    const void* function = dlsym(handle, kResolver.function);
    EXPECT_EQ(listed_module_at(&round).name, nullptr);
    expect_as_the_loader_says(function);
    dlclose(handle);
  }
  is_done = true;
  loader.join();
  // Inside this, the loader's lock is held.
  for_each_module([](const dl_phdr_info& module) {
    std::thread([&] { EXPECT_NE(listed_module_at(module.dlpi_phdr).name, nullptr); }).join();
    return false;
  });
}

}  // namespace
}  // namespace tenure
