#include "lifetime/container.hpp"

#include <filesystem>
#include <fstream>

#include "base/cgroup.hpp"
#include "support.hpp"

namespace tenure::lifetime {
namespace {

struct Container : InScope {
  Container() { write("proc/meminfo", "MemTotal: 1000000 kB\nMemAvailable: 900000 kB\n"); }
  ~Container() override {
    follow_container();
    std::filesystem::remove_all(root);
  }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }
  void mount_v2() const {
    write("proc/self/cgroup", "0::/pod/app\n");
    write("proc/self/mountinfo", "1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 / /c\\040g rw shared:1 - cgroup2 none rw\n");
    write("c g/pod/app/memory.max", "max\n");
  }

  const std::filesystem::path root = testing::TempDir() + "tenure-cgroup-" + std::to_string(getpid());
};

TEST_F(Container, V2TakesTheTightestAncestorAndLeavesOutPageCache) {
  EXPECT_FALSE(container_memory(root));
  mount_v2();
  EXPECT_FALSE(container_memory(root));
  EXPECT_EQ(available_memory(root), 900000 * 1024);
  write("c g/pod/memory.max", "1000\n");
  write("c g/pod/memory.current", "900\n");
  write("c g/pod/memory.stat", "file 700\nshmem 100\ninactive_file 400\nactive_file 200\n");
  const ContainerMemory found = container_memory(root).value();
  EXPECT_EQ(std::tuple(found.version, found.limit_bytes, found.used_bytes, found.available_bytes),
            std::tuple(2, 1000, 300, 700));
}

TEST_F(Container, AHybridHostUsesV1BelowTheMountsRoot) {
  write("proc/self/cgroup", "5:cpu,memory:/docker/abc\n0::/\n");
  write("proc/self/mountinfo",
        "2 1 0:2 / /two rw - cgroup2 none rw\n3 1 0:3 /docker/abc /one rw - cgroup none rw,cpu,memory\n");
  write("one/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_FALSE(container_memory(root));
  write("one/memory.usage_in_bytes", "500\n");
  write("one/memory.stat", "inactive_file 1\nhierarchical_memory_limit 2000\ntotal_inactive_file 100\n");
  const ContainerMemory found = container_memory(root).value();
  EXPECT_EQ(std::tuple(found.version, found.limit_bytes, found.available_bytes), std::tuple(1, 2000, 1600));
}

TEST_F(Container, TheProcessBudgetFollowsIt) {
  mount_v2();
  write("c g/pod/memory.max", "1000\n");
  write("c g/pod/memory.current", "600\n");
  follow_container(root.c_str());
  const Failure failure = failure_of([&] { buffer(top, 401); });
  EXPECT_EQ(failure.status, TENURE_OVER_BUDGET);
  EXPECT_NE(failure.report.text.find("follows the container"), std::string::npos);
  write("c g/pod/memory.current", "100\n");
  EXPECT_EQ(STATUS(buffer(top, 401)), TENURE_OK);
  set_budget(process_scope(), Space::kHost, 5000);
  EXPECT_EQ(STATUS(buffer(top, 4000)), TENURE_OK);
}

}  // namespace
}  // namespace tenure::lifetime
