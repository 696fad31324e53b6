// For a process with no door of its own: one of its threads is borrowed, to load the agent and call it.
#include <dlfcn.h>

#include <algorithm>

#include "attach/doors.hpp"
#include "attach/safe_points.hpp"
#include "base/text.hpp"
#include "record/visit.hpp"

namespace tenure::attach {
namespace {

// Before glibc 2.34, dlopen is in a library that the process may not have. This is what libc itself uses.
constexpr const char* kOlderDlopen = "__libc_dlopen_mode";
constexpr uint64_t kAsDlopen = 0x80000000;

class PtraceDoor final : public Door {
 public:
  explicit PtraceDoor(const Process& process) : process_(process), memory_(process) {
    const std::string command = process.file("cmdline");
    if (!process.variable("PYTHON_DISABLE_REMOTE_DEBUG").value_or("").empty() ||
        command.find("disable-remote-debug") != std::string::npos ||
        command.find("disable_remote_debug") != std::string::npos)
      process.refuse(
          "attaching is switched off. Start it without PYTHON_DISABLE_REMOTE_DEBUG and -X disable-remote-debug, or "
          "with `tenure run`");
    if (!memory_) refuse_ptrace(process, process.pid());
    if (std::ranges::count(process.status("x86_Thread_features:"), "shstk"))
      process.refuse("it has a shadow stack, which forbids borrowing a thread. Start it with `tenure run` instead");
    if (const auto found = process.glibc()) c_library_ = found->base;
    if (!function("dlopen") && !function(kOlderDlopen))
      process.refuse("its C library is not glibc, or is not for this processor, so the agent cannot run in it");
  }

  void enter(const std::string& agent, const std::string& folder) override {
    const auto use = [&](BorrowedThread& thread) { load_and_call(thread, agent, folder); };
    if (with_safe_thread(process_, memory_, c_library_, use)) return;
    process_.refuse(
        "none of its threads came to a point where it can safely load a library. Try again, or start it with `tenure "
        "run`");
  }

 private:
  uintptr_t function(const char* name) const { return memory_.function(c_library_, name); }

  // It has the form "LIBRARY: PROBLEM".
  std::string loaders_reason(const BorrowedThread& thread) const {
    for (const uintptr_t word : thread.left_on_stack()) {
      const std::string text = memory_.text_at(word);
      if (text == printable(text) && text.find(".so") < text.find(": ") && text.find(": ") != std::string::npos)
        return ": " + text;
    }
    return {};
  }

  void load_and_call(BorrowedThread& thread, const std::string& agent, const std::string& folder) const {
    const auto call = [&](uintptr_t address, const std::string& text, uint64_t second = 0) {
      if (!thread.call(address, text, second))
        process_.refuse("the thread that was to load the agent is held up, or has ended. Try again");
    };
    // Also if it is mapped already, since an earlier attach may still be loading it.
    const bool is_older = !function("dlopen");
    call(function(is_older ? kOlderDlopen : "dlopen"), agent, is_older ? RTLD_NOW | kAsDlopen : RTLD_NOW);
    const std::optional<Process::Library> loaded = process_.library(file_name(agent));
    if (!loaded) {
      if (!is_older) call(function("dlerror"), "");
      process_.refuse("it could not load the agent" + loaders_reason(thread));
    }
    const uintptr_t visit = memory_.function(loaded->base, record::kVisitFunction);
    if (!visit) process_.refuse("it has the agent of an older tenure. Use that version's command");
    call(visit, folder);
  }

  const Process& process_;
  const RemoteMemory memory_;
  uintptr_t c_library_ = 0;
};

}  // namespace

std::unique_ptr<Door> find_ptrace_door(const Process& process) { return std::make_unique<PtraceDoor>(process); }

}  // namespace tenure::attach
