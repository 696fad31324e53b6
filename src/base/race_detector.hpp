// A host that is built with ThreadSanitizer sees tenure's calls of the C library, but not its atomics. It would report
// races that are none, and take tenure's locks for an order between its own threads, which hides real ones.
#pragma once

extern "C" {
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreReadsBegin(const char*, int);  // NOLINT
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreReadsEnd(const char*, int);    // NOLINT
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreSyncBegin(const char*, int);   // NOLINT
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreSyncEnd(const char*, int);     // NOLINT
}

namespace tenure {

// While one exists, the host's race detector ignores this thread's reads, writes and locks.
class HiddenFromRaceDetector {
 public:
  HiddenFromRaceDetector() {
    if (!is_needed()) return;
    AnnotateIgnoreReadsBegin("", 0);
    AnnotateIgnoreSyncBegin("", 0);
  }
  HiddenFromRaceDetector(const HiddenFromRaceDetector&) = delete;
  ~HiddenFromRaceDetector() {
    if (!is_needed()) return;
    AnnotateIgnoreSyncEnd("", 0);
    AnnotateIgnoreReadsEnd("", 0);
  }

 private:
  static bool is_needed() {
#ifdef __SANITIZE_THREAD__
    return false;  // it is tenure that is being checked
#else
    return AnnotateIgnoreSyncBegin && AnnotateIgnoreSyncEnd && AnnotateIgnoreReadsBegin && AnnotateIgnoreReadsEnd;
#endif
  }
};

}  // namespace tenure
