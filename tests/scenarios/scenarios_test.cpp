// Runs lifetimes.txt, whose top explains it, through the C++ wrapper.
#include <gtest/gtest.h>

#include <array>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "tenure/tenure.hpp"

namespace {

using tenure::Object;
using tenure::Scope;
using Words = std::vector<std::string>;

std::string joined(const auto& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " ") + name;
  return text.empty() ? "none" : text;
}

class Scenario {
 public:
  std::string outcome(const Words& words) {
    try {
      return step(words);
    } catch (const tenure::Error& error) {
      return tenure_status_name(error.status());
    } catch (const tenure::OutOfMemory& error) {
      return tenure_status_name(error.status());
    }
  }

 private:
  std::string step(const Words& words) {
    const std::string& verb = words.at(0);
    if (verb == "destroyed") return joined(std::exchange(destroyed_, {}));
    const std::string& name = words.at(1);
    const auto object = [&](size_t at) { return Object::borrow(things_.at(words.at(at))); };
    const auto buffer = [&](size_t at) { return tenure::Buffer(object(at)); };
    const auto scope = [&](size_t at) { return Scope::borrow(things_.at(words.at(at))); };
    const auto number = [&](size_t at) { return std::stoull(words.at(at)); };

    if (verb == "close") return std::array{"RELEASED", "HELD", "ALREADY_CLOSED"}.at(size_t(object(1).close()));
    if (verb == "state") return object(1).is_open() ? "OPEN" : object(1).is_destroyed() ? "DESTROYED" : "HELD";
    if (verb == "bytes") return std::to_string(scope(1).usage().live_bytes);
    if (verb == "why") return holders(object(1).why());
    if (verb == "read") {
      uint8_t byte = 0;
      buffer(1).read(number(2), &byte, 1);
      return std::to_string(byte);
    }

    // clang-format off
    if (verb == "scope") things_[name] = Scope(scope(2), name).detach();
    else if (verb == "allocate") things_[name] = scope(2).allocate(number(3), {name}).detach();
    else if (verb == "derive") things_[name] = object(2).derive(number(3), {name}).detach();
    else if (verb == "view") things_[name] = buffer(2).view(number(3), number(4), name).detach();
    else if (verb == "workspace") things_[name] = workspace(name, scope(2), number(3));
    else if (verb == "adopt") things_[name] = adopt(name, scope(2), number(3));
    else if (verb == "lease") leases_[name] = object(2).lease();
    else if (verb == "release") leases_.at(name).release();
    else if (verb == "retain") object(1).retain(object(2));
    else if (verb == "unretain") object(1).unretain(object(2));
    else if (verb == "move") object(1).move_to(object(2));
    else if (verb == "seal" || verb == "unseal") scope(1).seal(verb == "seal");
    else if (verb == "budget") scope(1).set_budget(number(2));
    else if (verb == "fill") buffer(1).fill(static_cast<uint8_t>(number(2)));
    else if (verb == "collect") buffer(1).collect();
    else if (verb == "restore") buffer(1).restore();
    else if (verb == "reset") workspaces_.at(name).reset();
    else if (verb == "unload") object(1).unload();
    else return "an unknown step";
    // clang-format on
    return "OK";
  }

  static std::string holders(const tenure::Report& report) {
    std::multiset<std::string> names;
    for (size_t index = 0; index < report.size(); ++index) {
      if (report.at(index).role == TENURE_ROLE_RETAINS) names.insert(report.at(index).name);
    }
    return joined(names);
  }

  tenure_handle workspace(const std::string& name, const Scope& owner, uint64_t bytes) {
    return (workspaces_[name] = tenure::Workspace(owner, name, {.bytes = bytes})).detach();
  }

  tenure_handle adopt(const std::string& name, const Scope& owner, uint64_t bytes) {
    const auto destroy = [this](const std::string* noted) {
      destroyed_.push_back(*noted);
      if (*noted == "faulty") throw std::runtime_error("faulty");
    };
    return owner.adopt(&*foreign_.insert(name), "foreign", destroy, {name, bytes}).detach();
  }

  Words destroyed_;
  std::multiset<std::string> foreign_;
  Scope top_{"top"};
  std::map<std::string, tenure_handle> things_{{"top", top_.handle()}};
  std::map<std::string, tenure::Workspace> workspaces_;
  std::map<std::string, tenure::Lease> leases_;
};

TEST(Scenarios, EveryStepHasItsOutcome) {
  std::ifstream file(SCENARIOS);
  std::unique_ptr<Scenario> scenario;
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with("scenario ")) {
      scenario = std::make_unique<Scenario>();
      continue;
    }
    const size_t arrow = line.find(" -> ");
    std::istringstream step(line.substr(0, arrow));
    const std::string expected = arrow == std::string::npos ? "OK" : line.substr(arrow + 4);
    EXPECT_EQ(scenario->outcome({std::istream_iterator<std::string>(step), {}}), expected)
        << SCENARIOS << ":" << number << ": " << line;
  }
  EXPECT_TRUE(scenario) << "no scenario in " << SCENARIOS;
}

}  // namespace
