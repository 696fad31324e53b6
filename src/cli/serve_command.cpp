#include "cli/serve_command.hpp"

#include <charconv>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/http_server.hpp"
#include "cli/live_report.hpp"
#include "cli/terminal.hpp"
#include "report/formats.hpp"

namespace tenure::cli {
namespace {

struct ServeOptions {
  std::optional<std::string> recording;
  std::optional<std::string> address;
  std::optional<std::string> port;
  std::vector<std::string> own;
};

uint16_t parse_port(const std::string& text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (error != std::errc{} || end != text.data() + text.size()) {
    throw InputError(strf("--port: '{}' is not a number from 0 to 65535", printable(text)));
  }
  return port;
}

Response answer(std::string_view path, LiveReport& live, const report::Sources& sources) {
  if (path == "/") return {.type = "text/html; charset=utf-8", .body = report::render_html(live.current(), sources)};
  if (path == "/metrics") {
    return {.type = "text/plain; version=0.0.4; charset=utf-8", .body = report::render_prometheus(live.current())};
  }
  if (path == "/debug/pprof/heap") {
    return {.type = "application/octet-stream", .body = report::render_pprof(live.current())};
  }
  return {.status = 404, .body = "There are only /, /metrics and /debug/pprof/heap.\n"};
}

[[noreturn]] void serve(const ServeOptions& options) {
  const uint16_t port = parse_port(options.port.value_or("7368"));
  LiveReport live(*options.recording, std::chrono::milliseconds(500), options.own);
  live.current();
  const HttpServer server(options.address.value_or("127.0.0.1"), port);
  write_result(server.url() + "\n");
  say(strf("serving the report, /metrics and /debug/pprof/heap{}; Ctrl-C stops",
           server.on_loopback() ? "" : " to anyone who can reach this address, without source lines"));
  const report::Sources sources{.wanted = server.on_loopback()};
  server.serve([&](std::string_view path) { return answer(path, live, sources); });
}

}  // namespace

Command serve_command() {
  const auto options = std::make_shared<ServeOptions>();
  return {.name = "serve",
          .summary = "Offer a recording over HTTP: the page, Prometheus metrics and a pprof profile",
          .examples = "  tenure serve recording\n  tenure serve recording --bind 0.0.0.0 --port 9000",
          .options = {{"RECORDING", "", "The folder that tenure run is writing, or has written", &options->recording},
                      {"--bind", "ADDRESS", "The IP address to listen on (default 127.0.0.1)", &options->address},
                      {"--port", "N", "The default is 7368; 0 takes any free port", &options->port},
                      own_option(options->own)},
          .run = [options]() -> int { serve(*options); }};
}

}  // namespace tenure::cli
