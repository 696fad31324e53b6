#include "cli/live/http_server.hpp"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <future>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::cli {
namespace {

constexpr ev_ssize_t kLongestRequest = 32 * kKiB;
constexpr int kLongestSilenceSeconds = 30;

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

const char* header_of(evhttp_request* request, const char* name) {
  return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

SharedResponse refusal(int status, std::string_view reason) {
  return std::make_shared<Response>(Response{.status = status, .body = printable(reason) + "\n"});
}

// The body is not copied, so many clients of a large page cost no more memory than one.
void add_body(evhttp_request* request, const SharedResponse& response) {
  const auto release = [](const void*, size_t, void* owner) { delete static_cast<SharedResponse*>(owner); };
  auto* const owner = new SharedResponse(response);
  if (evbuffer_add_reference(evhttp_request_get_output_buffer(request), response->body.data(), response->body.size(),
                             release, owner) != 0) {
    delete owner;
  }
}

void reply(evhttp_request* request, const SharedResponse& response) {
  evkeyvalq* const headers = evhttp_request_get_output_headers(request);
  const std::string length = std::to_string(response->body.size());
  for (const auto& [name, value] : {std::pair("Content-Type", response->type),
                                    {"Content-Length", length.c_str()},
                                    {"Allow", "GET, HEAD"},
                                    {"Cache-Control", "no-store"},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"X-Frame-Options", "DENY"}}) {
    evhttp_add_header(headers, name, value);
  }
  if (!response->etag.empty()) {
    evhttp_add_header(headers, "ETag", response->etag.c_str());
    if (const char* known = header_of(request, "If-None-Match"); known && response->etag == known) {
      return evhttp_send_reply(request, HTTP_NOTMODIFIED, nullptr, nullptr);
    }
  }
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) add_body(request, response);
  evhttp_send_reply(request, response->status, nullptr, nullptr);
}

// The requests that wait for one route. Only the route's own function leaves the event loop's thread.
class RouteQueue {
 public:
  RouteQueue(const Route& route, event_base* events)
      : route_(route),
        finished_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
        watch_(event_new(events, finished_.get(), EV_READ | EV_PERSIST, on_finished, this), event_free) {
    if (!finished_ || !watch_ || event_add(watch_.get(), nullptr) != 0) {
      throw std::runtime_error(strf("the server cannot start: {}", errno_text(errno)));
    }
  }

  // libevent keeps a request until it is answered, even if its client has gone.
  void add(evhttp_request* request) {
    if (!work_.valid()) work_ = std::async(std::launch::async, &RouteQueue::work, this);
    waiting_.push_back(request);
  }

 private:
  SharedResponse work() const {
    SharedResponse response;
    try {
      response = route_.respond();
    } catch (const std::exception& error) {
      response = refusal(HTTP_SERVUNAVAIL, error.what());
    }
    eventfd_write(finished_.get(), 1);
    return response;
  }

  static void on_finished(evutil_socket_t finished, short, void* queue) {
    auto& self = *static_cast<RouteQueue*>(queue);
    if (eventfd_t count = 0; eventfd_read(finished, &count) != 0) return;
    const SharedResponse response = self.work_.get();
    for (evhttp_request* request : std::exchange(self.waiting_, {})) reply(request, response);
  }

  const Route& route_;
  Descriptor finished_;
  std::unique_ptr<event, decltype(&event_free)> watch_;
  std::vector<evhttp_request*> waiting_;
  std::future<SharedResponse> work_;
};

struct Service {
  bool check_host;
  std::map<std::string, RouteQueue> queues;  // by path
};

void on_request(evhttp_request* request, void* context) {
  auto& service = *static_cast<Service*>(context);
  if (service.check_host && !names_loopback(header_of(request, "Host"))) {
    return reply(request, refusal(403, "The Host header must be localhost or a loopback address."));
  }
  if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
    return reply(request, refusal(HTTP_BADMETHOD, "This server is read-only."));
  }
  const char* path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  const auto found = service.queues.find(path ? path : "");
  if (found == service.queues.end()) {
    std::string known = "The only paths are:";
    for (const auto& entry : service.queues) known += " " + entry.first;
    return reply(request, refusal(HTTP_NOTFOUND, known));
  }
  try {
    found->second.add(request);
  } catch (const std::system_error& no_thread) {
    reply(request, refusal(HTTP_SERVUNAVAIL, no_thread.what()));
  }
}

}  // namespace

bool is_loopback(const std::string& host) {
  if (in_addr four{}; inet_pton(AF_INET, host.c_str(), &four) == 1) return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
  if (in6_addr six{}; inet_pton(AF_INET6, host.c_str(), &six) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&six) || (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET);
  }
  return host == "localhost";
}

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

void HttpServer::serve(const std::vector<Route>& routes) const {
  std::signal(SIGPIPE, SIG_IGN);
  const std::unique_ptr<event_base, decltype(&event_base_free)> events(event_base_new(), event_base_free);
  const std::unique_ptr<evhttp, decltype(&evhttp_free)> http(events ? evhttp_new(events.get()) : nullptr, evhttp_free);
  Service service{.check_host = on_loopback_};
  if (http && evhttp_accept_socket(http.get(), dup(socket_.get())) == 0) {
    for (const Route& route : routes) service.queues.try_emplace(route.path, route, events.get());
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
