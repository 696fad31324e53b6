#include "base/units.hpp"

#include <ctime>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tenure {
namespace {

struct Unit {
  std::string_view name;
  uint64_t scale;
};

constexpr Unit kSizeUnits[] = {{"", 1},
                               {"b", 1},
                               {"k", kKiB},
                               {"kib", kKiB},
                               {"kb", 1000},
                               {"m", kMiB},
                               {"mib", kMiB},
                               {"mb", 1'000'000},
                               {"g", kGiB},
                               {"gib", kGiB},
                               {"gb", 1'000'000'000},
                               {"t", 1024 * kGiB},
                               {"tib", 1024 * kGiB},
                               {"tb", 1'000'000'000'000}};

constexpr uint64_t kSecond = 1'000'000'000;
constexpr Unit kTimeUnits[] = {{"", kSecond},       {"ms", kSecond / 1000}, {"s", kSecond},
                               {"m", 60 * kSecond}, {"min", 60 * kSecond},  {"h", 3600 * kSecond}};

// Integer arithmetic keeps every whole byte count exact, and is the same in every locale.
uint64_t parse_quantity(std::string_view text, std::span<const Unit> units, std::string_view kind,
                        std::string_view examples) {
  const auto refusal = [&](std::string_view reason) {
    return InputError(strf("'{}' is {} {}; write it like {}", printable(text), reason, kind, examples));
  };
  const std::string lower = lower_case(trimmed(text));
  __uint128_t digits = 0;
  uint64_t divisor = 0;  // zero until the decimal point
  bool has_digit = false;
  size_t at = 0;
  for (; at < lower.size(); ++at) {
    if (lower[at] == '.' && divisor == 0) {
      divisor = 1;
      continue;
    }
    if (lower[at] < '0' || lower[at] > '9') break;
    has_digit = true;
    if (divisor >= 1'000'000'000'000) continue;
    digits = digits * 10 + static_cast<unsigned>(lower[at] - '0');
    divisor *= 10;
    if (digits >> 84) throw refusal("too large a");
  }
  const std::string_view suffix = trimmed(std::string_view(lower).substr(at));
  for (const Unit& unit : units) {
    if (!has_digit || unit.name != suffix) continue;
    const __uint128_t value = digits * unit.scale / (divisor ? divisor : 1);
    if (value > INT64_MAX) throw refusal("too large a");
    return static_cast<uint64_t>(value);
  }
  throw refusal("not a");
}

}  // namespace

uint64_t parse_size(std::string_view text) { return parse_quantity(text, kSizeUnits, "size", "4096, 64K or 1.5GiB"); }

Duration parse_time(std::string_view text) {
  return Duration(parse_quantity(text, kTimeUnits, "time", "250ms, 10s or 5m"));
}

std::string format_size(uint64_t bytes) {
  if (bytes < kKiB) return strf("{} B", bytes);
  auto value = static_cast<double>(bytes);
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB", "PiB"}) {
    value /= 1024;
    if (value < 1023.95) return strf("{:.1f} {}", value, unit);
  }
  return strf("{:.1f} EiB", value / 1024);
}

std::string format_time(Duration time) {
  const double seconds = to_seconds(time);
  if (seconds < 1) return strf("{:.0f} ms", seconds * 1000);
  if (seconds < 120) return strf("{:.1f} s", seconds);
  if (seconds < 7200) return strf("{:.1f} min", seconds / 60);
  if (seconds < 172800) return strf("{:.1f} h", seconds / 3600);
  return strf("{:.1f} days", seconds / 86400);
}

}  // namespace tenure
