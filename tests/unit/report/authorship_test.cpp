#include <gtest/gtest.h>

#include <fstream>

#include "report/analyse.hpp"
#include "unit/record/scratch_folder.hpp"

namespace tenure::report {
namespace {

using namespace record;
using Stack = std::vector<Frame>;

Frame java(const char* function, const char* source) {
  return {.language = Language::kJava, .function = function, .file = "X.java", .line = 1, .source = source};
}

Frame python(const std::string& file) { return {Language::kPython, file, file, 1}; }

Frame csharp(const char* function, const std::string& assembly) {
  return {.language = Language::kCSharp, .function = function, .file = "X.cs", .line = 1, .source = assembly};
}

class Process {
 public:
  Process() {
    for (int sample = 0; sample <= 60; ++sample) recording_.times.emplace_back(std::chrono::milliseconds(sample * 100));
  }

  Process& started_in(const Frame& main) { return add({.type = kMainClass}, {main}, 0, 0); }

  // A MiB more in each sample, up to `most`.
  Process& grows(const Stack& stack, const char* type = "malloc", uint64_t most = 60) {
    const Accuracy accuracy = type == std::string_view("malloc") ? Accuracy::kSampled : Accuracy::kExact;
    return add({.subject = Subject::kObjects, .type = type, .accuracy = accuracy}, stack, most, kMiB);
  }

  std::vector<Finding> findings(const std::vector<std::string>& own = {}) const {
    return analyse({{recording_}, {}}, own).findings;
  }

  std::string site(const std::vector<std::string>& own = {}) const {
    return findings(own).at(0).site.value_or(Frame{.function = "none"}).function;
  }

 private:
  Process& add(SeriesKey key, const Stack& stack, uint64_t steps, uint64_t bytes) {
    key.stack = static_cast<StackId>(recording_.stacks.size());
    std::vector<FrameId>& ids = recording_.stacks.emplace_back();
    for (const Frame& frame : stack) {
      ids.push_back(static_cast<FrameId>(recording_.frames.size()));
      recording_.frames.push_back(frame);
    }
    Series& series = recording_.series.emplace_back(key);
    for (size_t sample = 1; sample <= steps; ++sample) series.add_change(sample, {.count = 1, .bytes = bytes});
    return *this;
  }

  ProcessRecording recording_{.process = {.pid = 1}, .stacks = {{}}};
};

void write(const std::filesystem::path& file, const std::string& text) {
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file) << text;
}

TEST(Authorship, JavaCodeIsKnownByItsArchive) {
  const auto site = [](const char* main, const char* main_source, const char* library, const char* own) {
    return Process()
        .started_in(java(main, main_source))
        .grows({java("org.lib.Pool.grow", library), java("com.shop.search.Ranker.rank", own)})
        .site();
  };
  const std::string own = "com.shop.search.Ranker.rank";
  EXPECT_EQ(site("com.shop.Main.main", "file:/app/classes/", "file:/app/lib/lib.jar", "file:/app/classes/"), own);
  EXPECT_EQ(site("com.shop.Main.main", "file:/app/all.jar", "file:/app/all.jar", "file:/app/all.jar"), own) << "shaded";
  EXPECT_EQ(site("com.shop.Main.main", "file:/app/lib/a.jar", "file:/app/lib/lib.jar", "file:/app/lib/b.jar"), own);
  EXPECT_EQ(site("org.lib.Launcher.main", "file:/a.jar", "jar:nested:/a.jar/!BOOT-INF/lib/lib.jar!/",
                 "jar:nested:/a.jar/!BOOT-INF/classes/!/"),
            own);
  EXPECT_EQ(site("org.lib.Tests.main", "file:/u/.m2/t.jar", "file:/u/.m2/lib.jar", "file:/p/target/classes/"), own);
}

TEST(Authorship, ALibrarysThreadHasNoSite) {
  EXPECT_EQ(Process()
                .started_in(java("com.shop.Main.main", "file:/app/all.jar"))
                .grows({java("org.lib.Worker.run", "file:/app/all.jar")})
                .site(),
            "none");
}

TEST(Authorship, PythonCodeIsKnownByWhatInstalledIt) {
  const ScratchFolder folder;
  const std::string target = folder.path + "/task";
  const std::string packages = folder.path + "/lib/python3.12/site-packages";
  write(target + "/imaging-1.0.dist-info/RECORD", "imaging/ops.py,,\nsingle.py,,\n");
  write(packages + "/shop-1.0.dist-info/RECORD", "shop/api.py,,\n");
  write(packages + "/shop-1.0.dist-info/direct_url.json", R"({"dir_info": {}, "url": "file:///src"})");
  const Stack libraries{python(target + "/imaging/ops.py"), python(target + "/single.py"),
                        python(packages + "/web/a.py")};
  for (const std::string& own : {target + "/handler.py", packages + "/shop/api.py"}) {
    Stack stack = libraries;
    stack.push_back(python(own));
    EXPECT_EQ(Process().grows(stack).site(), own);
  }
}

TEST(Authorship, AnAssemblyIsKnownByTheApplicationsListOfPackages) {
  const ScratchFolder folder;
  write(folder.path + "/App.deps.json", R"({"targets": {"net": {"App/1": {"runtime": {"App.dll": {}}},
      "Lib/1": {"runtime": {"lib/net8.0/Lib.dll": {}}}}},
      "libraries": {"App/1": {"type": "project"}, "Lib/1": {"type": "package"}}})");
  write(folder.path + "/Broken.deps.json", "{");
  const Stack stack{csharp("Lib.Make", folder.path + "/Lib.dll"), csharp("App.Serve", folder.path + "/App.dll")};
  EXPECT_EQ(Process().grows(stack).site(), "App.Serve");
}

TEST(Authorship, OwnNamesWholeParts) {
  Process jvm;
  jvm.grows({java("org.team.Cache.put", "file:/u/.m2/team-cache.jar"), java("com.shop.Main.main", "file:/classes/")});
  for (const char* pattern : {"org.team", "org.team.*", "team-cache.jar", "/u/.m2"})
    EXPECT_EQ(jvm.site({pattern}), "org.team.Cache.put") << pattern;
  for (const char* pattern : {"org.tea", "team", "", "*"})
    EXPECT_EQ(jvm.site({pattern}), "com.shop.Main.main") << pattern;
  const std::string installed = "/env/site-packages/team/cache.py";
  EXPECT_EQ(Process().grows({python(installed), python("/app/main.py")}).site({"team.cache"}), installed);
}

TEST(Causes, OneLineIsOneFindingWithItsTotal) {
  const Stack stack{python("/app/load.py")};
  const std::vector<Finding> found = Process().grows(stack, "Model").grows(stack).findings();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].type, "Model");
  EXPECT_EQ(found[0].live_bytes, 120 * kMiB);
  EXPECT_EQ(found[0].accuracy, Accuracy::kSampled);
}

TEST(Causes, AFactorysInnocentCallerIsLeftOut) {
  const Frame factory = python("/app/factory.py");
  Process process;
  process.grows({factory, python("/app/cache.py")}, "T", 10).grows({factory, python("/app/query.py")}, "T");
  const std::vector<Finding> found = process.findings();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].live_bytes, 60 * kMiB);
  EXPECT_EQ(found[0].stack.back().file, "/app/query.py");
}

TEST(Causes, WorkOnAnotherThreadIsMarkedAsInferred) {
  const Frame own = python("/app/main.py");
  EXPECT_TRUE(Process().grows({{Language::kPython, kHandOver}, own}).findings().at(0).is_inferred);
  EXPECT_FALSE(Process().grows({own}).findings().at(0).is_inferred);
}

TEST(Causes, LoadingIsNoLeak) {
  const Frame own = java("com.shop.Main.main", "file:/classes/");
  EXPECT_TRUE(Process().grows({java("org.lib.Engine.<clinit>", "file:/lib.jar"), own}).findings().empty());
}

}  // namespace
}  // namespace tenure::report
