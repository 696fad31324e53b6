#include "cli/run/agent_variables.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/proc.hpp"
#include "base/text.hpp"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAgent = "libtenure-agent.so";
constexpr const char* kOperatorNew = "libtenure-agent-new.so";
constexpr const char* kStartupHook = "tenure-startup-hook.dll";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// Ours comes first, and the user's own still takes effect.
std::pair<std::string, std::string> put_before(const std::string& ours, const char* name) {
  return {name, variable(name).empty() ? ours : ours + ":" + variable(name)};
}

}  // namespace

std::string library_folder() {
  const fs::path programs = fs::path(proc::program_path()).parent_path();
  for (const char* relative : {"../lib", TENURE_LIBRARIES_FROM_PROGRAMS}) {
    if (fs::exists(programs / relative / kAgent)) return fs::canonical(programs / relative);
  }
  throw std::runtime_error(strf("cannot find {} in {}; install tenure again", kAgent,
                                (programs / TENURE_LIBRARIES_FROM_PROGRAMS).lexically_normal().string()));
}

Variables agent_variables() {
  const std::string folder = library_folder();
  if (folder.find_first_of(":;") != std::string::npos) {
    throw std::runtime_error(strf("the system cannot preload from {}: the name has ':' or ';' in it", folder));
  }
  Variables variables;
  // LD_PRELOAD splits at spaces too, and the search path does not.
  const bool by_name = folder.find(' ') != std::string::npos;
  if (by_name) variables.push_back(put_before(folder, "LD_LIBRARY_PATH"));
  const std::string prefix = by_name ? "" : folder + "/";
  std::string preload = prefix + kAgent;
  const auto is_preloaded = [](const char* name) { return variable("LD_PRELOAD").find(name) != std::string::npos; };
  if (std::ranges::any_of(std::array{"jemalloc", "tcmalloc", "mimalloc"}, is_preloaded))
    preload += ":" + prefix + kOperatorNew;
  variables.push_back(put_before(preload, "LD_PRELOAD"));
  // A program's own default options would hide the agent's.
  variables.push_back(put_before("verify_asan_link_order=0", "ASAN_OPTIONS"));
  if (const std::string hook = folder + "/" + kStartupHook; fs::exists(hook))
    variables.push_back(put_before(hook, "DOTNET_STARTUP_HOOKS"));
  return variables;
}

}  // namespace tenure::cli
