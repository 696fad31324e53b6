// .NET's diagnostics socket, which loads the agent as a profiler.
#include <fcntl.h>

#include "attach/doors.hpp"
#include "base/text.hpp"
#include "runtimes/dotnet/protocol.hpp"

namespace tenure::attach {
namespace {

namespace dotnet = runtimes::dotnet;

class DotnetDoor final : public Door {
 public:
  explicit DotnetDoor(const Inside& inside) : inside_(inside), process_(inside.process()) { find_socket(); }

  void enter(const std::string& agent, const std::string& folder) override {
    const std::optional<dotnet::Result> result = dotnet::attach_profiler(inside_.connect(socket_).get(), agent, folder);
    if (result == dotnet::kProfilerDeclined) return;
    if (!result) process_.refuse("its diagnostics socket does not answer. See whether `dotnet-counters` gets through");
    // A monitoring agent may have the one slot. If the library did not load, the other door also tells why.
    find_ptrace_door(process_)->enter(agent, folder);
  }

 private:
  void find_socket() {
    for (const char* name : {"DOTNET_EnableDiagnostics", "COMPlus_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC",
                             "DOTNET_EnableDiagnostics_Profiler"}) {
      if (process_.variable(name) == "0")
        process_.refuse(strf("attaching is switched off. Start it without {}=0, or with `tenure run`", name));
    }
    const std::string temporary = process_.variable("TMPDIR").value_or("");
    const std::string folder = temporary.empty() ? "/tmp" : temporary;
    const std::vector<std::string> names = [&] {
      const AsUser user(process_.user());
      return names_in(inside_.open(folder, O_PATH | O_DIRECTORY).get());
    }();
    // An earlier process with the same id may have left its socket behind.
    for (const std::string& name : names) {
      socket_ = strf("{}/{}", folder, name);
      if (name.starts_with(strf("dotnet-diagnostic-{}-", process_.inner_pid())) && inside_.connect(socket_)) return;
    }
    process_.refuse(
        strf("it has no diagnostics socket in {}, so attaching is switched off or the file was deleted. "
             "Start it with diagnostics on, or with `tenure run`",
             printable(folder)));
  }

  const Inside& inside_;
  const Process& process_;
  std::string socket_;
};

}  // namespace

std::unique_ptr<Door> find_dotnet_door(const Inside& inside) {
  return inside.process().library("libcoreclr.so") ? std::make_unique<DotnetDoor>(inside) : nullptr;
}

}  // namespace tenure::attach
