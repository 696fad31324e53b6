#include "cli/plan/engine_server.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include <mutex>
#include <thread>

#include "base/cpu.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/plan/jar.hpp"

namespace tenure::cli {
namespace {

std::mutex replying;

void reply(const Message& message) {
  const std::scoped_lock lock(replying);
  send_message(STDIN_FILENO, message);
}

// A limit on the address space would count what an arena reserves and never touches, so residency is polled.
[[noreturn]] void keep_watch(uint64_t limit) {
  for (pollfd parent{STDIN_FILENO, POLLRDHUP}; poll(&parent, 1, 2) <= 0;) {
    if (const uint64_t resident = proc::resident_bytes(); resident > limit) {
      reply({"limit", std::to_string(resident)});
      break;
    }
  }
  _exit(0);
}

void* load(const std::string& path) {
  const std::string file =
      path.ends_with(".jar")
          ? unpack_from_jar(path, "ai/onnxruntime/native/linux-" TENURE_CPU_IN_JARS "/libonnxruntime.so")
          : path;
  void* library = dlopen(file.c_str(), RTLD_NOW);
  if (!library) throw EngineFailure(strf("could not be loaded: {}", dlerror()));
  return library;
}

}  // namespace

int serve_as_engine_child() {
  std::optional<Message> message = receive_message(STDIN_FILENO, Clock::now() + std::chrono::seconds(10));
  if (!message) return kBadInput;
  Request opening(*message);
  const std::string path = opening.text();
  std::thread(keep_watch, opening.number()).detach();
  // If the machine runs short even so, this is the process to end. A crash leaves no core file.
  write_all(Descriptor(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "1000");
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);

  void* library = nullptr;
  while ((message = receive_message(STDIN_FILENO, std::nullopt))) {
    Request request(*message);
    try {
      if (!library) library = load(path);
      Message answer = request.text() == "llama" ? answer_for_llama(library, path, request)
                                                 : answer_for_onnxruntime(library, request);
      answer.insert(answer.begin(), "ok");
      reply(answer);
    } catch (const EngineFailure& failure) {
      reply({"error", failure.what()});
    }
  }
  _exit(0);
}

}  // namespace tenure::cli
