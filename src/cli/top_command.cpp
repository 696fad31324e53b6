#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include <csignal>
#include <memory>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/live/live_report.hpp"
#include "cli/terminal.hpp"
#include "report/formats/formats.hpp"

namespace tenure::cli {
namespace {

constexpr int kRefreshMilliseconds = 1000;

struct TopOptions {
  std::vector<std::string> own;
  std::optional<std::string> recording;
  std::optional<std::string> sort;
  bool once = false;
};

// Takes over the terminal, with keys unbuffered and no wrapping, and gives it back as it was.
class FullScreen {
 public:
  FullScreen() : has_keys_(tcgetattr(STDIN_FILENO, &usual_) == 0) {
    termios keys = usual_;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    write_all(STDOUT_FILENO, "\x1b[?1049h\x1b[?25l\x1b[?7l");
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    write_all(STDOUT_FILENO, "\x1b[?7h\x1b[?25h\x1b[?1049l");
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &usual_);
  }

  int keys() const { return has_keys_ ? STDIN_FILENO : -1; }

 private:
  termios usual_{};
  bool has_keys_;
};

Descriptor catch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

void draw(LiveReport& live, report::Screen screen) {
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 && size.ws_col > 0) {
    screen.columns = size.ws_col;
    screen.rows = size.ws_row - 1;
  }
  // Each line is overwritten in place; clearing the screen first would flicker.
  std::string frame = "\x1b[H";
  for (const char letter : report::render_top(live.current()->report, screen)) {
    frame += letter == '\n' ? "\x1b[K\n" : std::string_view(&letter, 1);
  }
  write_result(strf("{}\x1b[J\x1b[{};1Hq quits, s sorts by {}; ~ is sampled", frame, screen.rows + 1,
                    screen.by_growth ? "size" : "growth"));
}

int watch(LiveReport& live, report::Screen screen) {
  const Descriptor signals = catch_signals();
  for (std::optional<FullScreen> terminal(std::in_place);;) {
    draw(live, screen);
    pollfd waiting[] = {{signals.get(), POLLIN, 0}, {terminal->keys(), POLLIN, 0}};
    poll(waiting, 2, kRefreshMilliseconds);
    if (signalfd_siginfo signal{}; waiting[0].revents && read(signals.get(), &signal, sizeof signal) > 0) {
      if (signal.ssi_signo == SIGWINCH) continue;
      if (signal.ssi_signo != SIGTSTP) return 128 + static_cast<int>(signal.ssi_signo);
      terminal.reset();
      raise(SIGSTOP);
      terminal.emplace();
    } else if (char key = 0; waiting[1].revents) {
      if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q') return 0;
      if (key == 's') screen.by_growth = !screen.by_growth;
    }
  }
}

int top(const TopOptions& options) {
  LiveReport live(*options.recording, std::chrono::milliseconds(kRefreshMilliseconds / 2), options.own);
  live.current();  // bad input is refused before the screen is taken over
  const report::Screen screen{
      .columns = SIZE_MAX, .colour = wants_colour(STDOUT_FILENO), .by_growth = options.sort == "growth"};
  const char* kind = std::getenv("TERM");
  if (!options.once && isatty(STDOUT_FILENO) && !(kind && std::string_view(kind) == "dumb")) return watch(live, screen);
  write_result(report::render_top(live.current()->report, screen));
  return 0;
}

}  // namespace

Command top_command() {
  const auto options = std::make_shared<TopOptions>();
  return {
      .name = "top",
      .summary = "Watch the sites that hold the most memory, while the program runs",
      .examples = "  tenure top recording\n  tenure top recording --once --sort growth",
      .options =
          {{"RECORDING", "", "The folder that tenure run is writing", &options->recording},
           {"--sort", "ORDER", "Leaks come first, then this order (default size)", &options->sort, {"size", "growth"}},
           {"--once", "", "Print one screen and exit, as when the output is no terminal", &options->once},
           own_option(options->own)},
      .run = [options] { return top(*options); }};
}

}  // namespace tenure::cli
