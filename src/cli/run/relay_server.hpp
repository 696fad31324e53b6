// Answers the requests of record/relay.hpp.
#pragma once

#include <set>

#include "record/relay.hpp"

namespace tenure::cli {

class RelayServer {
 public:
  // Where the system gives no socket, its variable is empty and processes write as far as their own rights go.
  explicit RelayServer(std::string folder);

  // For record::kRelayVariable.
  std::string variable() const { return socket_ ? name_ + secret_ + folder_ : ""; }
  int descriptor() const { return socket_.get(); }

  // Answers one request, if there is one. It does not wait.
  void serve();

 private:
  std::optional<Descriptor> act_on_file(const record::RelayRequest& request, pid_t sender);

  std::string folder_;
  std::string name_;
  std::string secret_;  // anyone can see the socket's name
  Descriptor socket_;
  std::set<std::string> created_;
};

}  // namespace tenure::cli
