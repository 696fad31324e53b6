#include <malloc.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/live/http_server.hpp"
#include "cli/live/live_report.hpp"
#include "cli/terminal.hpp"
#include "cli/words.hpp"
#include "report/formats/formats.hpp"
#include "report/formats/html_page.hpp"

namespace tenure::cli {
namespace {

struct ServeOptions {
  std::optional<std::string> recording;
  std::optional<std::string> address;
  std::optional<std::string> port;
  std::vector<std::string> own;
  std::vector<std::string> source_folders;
  bool no_source = false;
};

uint16_t parse_port(const std::string& text) {
  if (const auto port = number_in<uint16_t>(text)) return *port;
  throw InputError(strf("--port: '{}' is not a number from 0 to 65535", printable(text)));
}

report::Sources sources_for(const ServeOptions& options, const std::string& address) {
  report::check_source_folders(options.source_folders);
  if (!options.source_folders.empty() && !options.no_source && !is_loopback(address)) {
    throw InputError(strf("--source: anyone who reaches {} could read the code. Leave out --bind, and use a tunnel",
                          printable(address)));
  }
  return {.wanted = !options.no_source && is_loopback(address), .folders = options.source_folders};
}

// Renders once for each reading of the recording, however many ask.
Route route(const char* path, const char* type, LiveReport& live, std::function<std::string(const Edition&)> render) {
  return {path, [type, &live, render = std::move(render), rendered = std::weak_ptr<const Edition>(),
                 response = SharedResponse()]() mutable {
            const std::shared_ptr<const Edition> current = live.current();
            if (current == rendered.lock()) return response;
            std::string body = render(*current);
            std::string etag = strf("\"{:x}\"", std::hash<std::string>{}(body));
            response =
                std::make_shared<Response>(Response{.type = type, .body = std::move(body), .etag = std::move(etag)});
            rendered = current;
            return response;
          }};
}

[[noreturn]] void serve(const ServeOptions& options) {
  // With an arena each, every route's thread would keep as much memory as the largest reading took.
  mallopt(M_ARENA_MAX, 1);
  const uint16_t port = parse_port(options.port.value_or("7368"));
  const std::string address = options.address.value_or("127.0.0.1");
  const report::Sources sources = sources_for(options, address);
  LiveReport live(*options.recording, std::chrono::milliseconds(500), options.own);
  live.current();
  const HttpServer server(address, port);
  write_result(server.url() + "\n");
  say(strf("serving the report, /metrics and /debug/pprof/heap{}; Ctrl-C stops",
           is_loopback(address) ? "" : " to anyone who can reach this address, without source lines"));
  const auto data = [&](const Edition& now) { return report::render_page_data(now.report, sources, now.pace); };
  const auto page = [&](const Edition& now) { return html_page(report::PageKind::kLiveReport, data(now)); };
  const auto metrics = [](const Edition& now) { return report::render_prometheus(now.report); };
  const auto profile = [](const Edition& now) { return report::render_pprof(now.report); };
  server.serve({route("/", "text/html; charset=utf-8", live, page), route("/page.json", "application/json", live, data),
                route("/metrics", "text/plain; version=0.0.4; charset=utf-8", live, metrics),
                route("/debug/pprof/heap", "application/octet-stream", live, profile)});
}

}  // namespace

Command serve_command() {
  const auto options = std::make_shared<ServeOptions>();
  return {.name = "serve",
          .summary = "Offer a recording over HTTP: a live page, Prometheus metrics and a pprof profile",
          .examples = "  tenure serve recording --source src\n  tenure serve recording --bind 0.0.0.0 --port 9000",
          .options = {{"RECORDING", "", "The folder that tenure run is writing, or has written", &options->recording},
                      {"--bind", "ADDRESS", "The IP address to listen on (default 127.0.0.1)", &options->address},
                      {"--port", "N", "The default is 7368; 0 takes any free port", &options->port},
                      own_option(options->own),
                      {"--source", "FOLDER", "Look here for source files", &options->source_folders},
                      {"--no-source", "", "Quote no source code", &options->no_source}},
          .run = [options]() -> int { serve(*options); }};
}

}  // namespace tenure::cli
