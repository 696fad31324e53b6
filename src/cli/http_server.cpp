#include "cli/http_server.hpp"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::cli {
namespace {

constexpr ev_ssize_t kLongestRequest = 32 * kKiB;
constexpr int kLongestSilenceSeconds = 30;

bool is_loopback(const std::string& host) {
  if (in_addr four{}; inet_pton(AF_INET, host.c_str(), &four) == 1) return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
  if (in6_addr six{}; inet_pton(AF_INET6, host.c_str(), &six) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&six) || (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET);
  }
  return host == "localhost";
}

// A web page can point a name of its own at 127.0.0.1, and would then read the answers. Any port will do: tunnels
// change it.
bool names_loopback(const char* header) {
  std::string_view host = header ? header : "";
  if (const size_t colon = host.find_last_not_of("0123456789"); colon != std::string_view::npos && host[colon] == ':') {
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return is_loopback(lower_case(host));
}

struct Service {
  bool check_host;
  const HttpServer::Handler& handler;
};

Response respond(evhttp_request* request, const Service& service) {
  if (service.check_host && !names_loopback(evhttp_find_header(evhttp_request_get_input_headers(request), "Host"))) {
    return {.status = 403, .body = "The Host header must be localhost or a loopback address.\n"};
  }
  if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
    return {.status = 405, .body = "This server is read-only.\n"};
  }
  const char* path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  try {
    return service.handler(path ? path : "");
  } catch (const std::exception& error) {
    return {.status = 503, .body = printable(error.what()) + "\n"};
  }
}

void on_request(evhttp_request* request, void* service) {
  const Response response = respond(request, *static_cast<const Service*>(service));
  const std::string length = std::to_string(response.body.size());
  for (const auto& [name, value] : {std::pair("Content-Type", response.type),
                                    {"Content-Length", length.c_str()},
                                    {"Allow", "GET, HEAD"},
                                    {"Cache-Control", "no-store"},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"X-Frame-Options", "DENY"}}) {
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
  }
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), response.body.data(), response.body.size());
  }
  evhttp_send_reply(request, response.status, nullptr, nullptr);
}

}  // namespace

HttpServer::HttpServer(const std::string& address, uint16_t port) : on_loopback_(is_loopback(address)) {
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(port)};
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  const bool is_four = inet_pton(AF_INET, address == "localhost" ? "127.0.0.1" : address.c_str(), &four.sin_addr) == 1;
  if (!is_four && inet_pton(AF_INET6, address.c_str(), &six.sin6_addr) != 1) {
    throw InputError(strf("'{}' is not an IP address, such as 127.0.0.1 or ::1", printable(address)));
  }
  auto* const place = is_four ? reinterpret_cast<sockaddr*>(&four) : reinterpret_cast<sockaddr*>(&six);
  socklen_t size = is_four ? sizeof four : sizeof six;
  socket_ = Descriptor(socket(place->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!socket_ || setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket_.get(), place, size) != 0 || listen(socket_.get(), SOMAXCONN) != 0 ||
      getsockname(socket_.get(), place, &size) != 0) {
    throw InputError(strf("cannot listen on {} port {}: {}", address, port, errno_text(errno)));
  }
  url_ = strf("http://{}:{}/", is_four ? address : "[" + address + "]", ntohs(is_four ? four.sin_port : six.sin6_port));
}

void HttpServer::serve(const Handler& handler) const {
  std::signal(SIGPIPE, SIG_IGN);
  const std::unique_ptr<event_base, decltype(&event_base_free)> events(event_base_new(), event_base_free);
  const std::unique_ptr<evhttp, decltype(&evhttp_free)> http(events ? evhttp_new(events.get()) : nullptr, evhttp_free);
  Service service{on_loopback_, handler};
  if (http && evhttp_accept_socket(http.get(), dup(socket_.get())) == 0) {
    evhttp_set_max_headers_size(http.get(), kLongestRequest);
    evhttp_set_max_body_size(http.get(), kLongestRequest);
    evhttp_set_timeout(http.get(), kLongestSilenceSeconds);
    evhttp_set_allowed_methods(http.get(), UINT16_MAX);
    evhttp_set_gencb(http.get(), on_request, &service);
    event_base_dispatch(events.get());
  }
  throw std::runtime_error(strf("the server stopped: {}", errno_text(errno)));
}

}  // namespace tenure::cli
