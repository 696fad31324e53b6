// Sizes and times, as people type and read them.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

namespace tenure {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

using Duration = std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;

// "4096", "64K", "1.5 GiB", "8gb". K and KiB are 1024, KB is 1000. Throws InputError.
uint64_t parse_size(std::string_view text);

// "250ms", "10s", "5m", "2h"; a bare number is seconds. Throws InputError.
Duration parse_time(std::string_view text);

// "512 B", "1.5 MiB".
std::string format_size(uint64_t bytes);

// "250 ms", "4.1 s", "3.0 days".
std::string format_time(Duration time);

inline Duration time_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

// The CPU time that the calling thread has used.
inline Duration thread_cpu_time() { return time_on(CLOCK_THREAD_CPUTIME_ID); }

inline double to_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace tenure
