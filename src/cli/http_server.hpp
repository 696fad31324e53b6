// A read-only HTTP server, on libevent. It has one thread, and a slow client holds up no other.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace tenure::cli {

struct Response {
  int status = 200;
  const char* type = "text/plain; charset=utf-8";
  std::string body;
};

class HttpServer {
 public:
  // If it throws, the client gets status 503 and the message.
  using Handler = std::function<Response(std::string_view path)>;

  // Port 0 takes any that is free. Throws InputError if it cannot listen there.
  HttpServer(const std::string& address, uint16_t port);

  const std::string& url() const { return url_; }
  bool on_loopback() const { return on_loopback_; }
  [[noreturn]] void serve(const Handler& handler) const;

 private:
  Descriptor socket_;
  std::string url_;
  bool on_loopback_;
};

}  // namespace tenure::cli
