// A read-only HTTP server, on libevent. Neither a slow client nor a slow route holds up another.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace tenure::cli {

struct Response {
  int status = 200;
  const char* type = "text/plain; charset=utf-8";
  std::string body;
  std::string etag;  // a client that already has this one gets 304
};

using SharedResponse = std::shared_ptr<const Response>;

struct Route {
  std::string path;
  // Runs beside the other routes', but never beside itself: all who ask meanwhile share the result. If it throws, they
  // get status 503 and the message.
  std::function<SharedResponse()> respond;
};

bool is_loopback(const std::string& host);

class HttpServer {
 public:
  // Port 0 takes any that is free. Throws InputError if it cannot listen there.
  HttpServer(const std::string& address, uint16_t port);

  const std::string& url() const { return url_; }
  [[noreturn]] void serve(const std::vector<Route>& routes) const;

 private:
  Descriptor socket_;
  std::string url_;
  bool on_loopback_;
};

}  // namespace tenure::cli
