#include "backend/space.hpp"

#include <charconv>

#include "backend/error.hpp"
#include "base/text.hpp"

namespace tenure::backend {

Space Space::parse(std::string_view name) {
  if (name == "host") return host();
  if (name == "pinned") return pinned();
  constexpr std::string_view kPrefix = "cuda:";
  if (name.starts_with(kPrefix)) {
    int number = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
    if (number >= 0 && cuda(number).name() == name) return cuda(number);
  }
  throw Error(Fault::kBadArgument,
              strf("'{}' is no memory space: use host, pinned or cuda:N", printable(name.substr(0, 80))));
}

std::string Space::name() const {
  if (on_device()) return strf("cuda:{}", device);
  return kind == Kind::kHost ? "host" : "pinned";
}

}  // namespace tenure::backend
