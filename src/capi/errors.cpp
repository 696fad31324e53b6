// Statuses, reports and each thread's last error.
#include <pthread.h>

#include <iterator>
#include <memory>

#include "backend/error.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "capi/boundary.hpp"
#include "lifetime/sites.hpp"

struct tenure_report {
  tenure::lifetime::Report source;
  std::unordered_map<tenure::StackId, tenure::Frame> frames;
  std::vector<tenure_entry> entries;
};

namespace tenure::capi {
namespace {

constinit thread_local const char* last_message = "";
constinit thread_local tenure_report* last_report = nullptr;

// A key rather than a thread_local object, whose destructor would run at exit, before the host's last calls.
void set_last_error(tenure_report* report, const char* message) {
  static const std::optional<pthread_key_t> key = []() -> std::optional<pthread_key_t> {
    pthread_key_t made{};
    if (pthread_key_create(&made, [](void*) { set_last_error(nullptr, ""); }) != 0) return std::nullopt;
    return made;
  }();
  delete last_report;
  last_report = report;
  last_message = message;
  if (key) pthread_setspecific(*key, report);
}

tenure_status remember(tenure_status status, lifetime::Report detail) noexcept {
  try {
    tenure_report* report = publish(std::move(detail));
    set_last_error(report, report->source.text.c_str());
  } catch (const std::exception&) {
    set_last_error(nullptr, tenure_status_name(status));
  }
  return status;
}

tenure_status status_of(backend::Fault fault) {
  switch (fault) {
    case backend::Fault::kNoDriver:
    case backend::Fault::kNoDevice:
      return TENURE_UNAVAILABLE;
    case backend::Fault::kDeviceLost:
      return TENURE_DEVICE_LOST;
    case backend::Fault::kForked:
      return TENURE_FORKED;
    case backend::Fault::kOutOfMemory:
      return TENURE_OUT_OF_MEMORY;
    case backend::Fault::kBadArgument:
    case backend::Fault::kAlreadyFreed:
      return TENURE_INVALID_ARGUMENT;
    case backend::Fault::kBusy:
      return TENURE_BUSY;
    default:
      return TENURE_DRIVER_ERROR;
  }
}

}  // namespace

tenure_report* publish(lifetime::Report report) {
  auto made = std::make_unique<tenure_report>(std::move(report));
  made->entries.reserve(made->source.entries.size());
  for (const lifetime::Entry& entry : made->source.entries) {
    const auto [known, added] = made->frames.try_emplace(entry.site);
    if (added) known->second = lifetime::frame_of(entry.site);
    const Frame& frame = known->second;
    made->entries.push_back({sizeof(tenure_entry), entry.role, entry.parent, entry.kind, entry.state,
                             static_cast<uint32_t>(entry.accuracy), static_cast<tenure_space>(entry.space), frame.line,
                             static_cast<tenure_handle>(entry.handle), entry.count, entry.bytes, entry.limit_bytes,
                             entry.type.c_str(), entry.name.c_str(), entry.scope.c_str(), frame.function.c_str(),
                             frame.file.c_str()});
  }
  return made.release();
}

tenure_status report_exception() noexcept {
  try {
    try {
      throw;
    } catch (lifetime::Failure& failure) {
      return remember(failure.status, std::move(failure.report));
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const backend::Error& error) {
      return remember(status_of(error.fault), {error.what()});
    } catch (const InputError& error) {
      return remember(TENURE_INVALID_ARGUMENT, {error.what()});
    } catch (const std::exception& error) {
      return remember(TENURE_INTERNAL, {error.what()});
    } catch (...) {
      return remember(TENURE_INTERNAL, {"an unknown exception was thrown"});
    }
  } catch (const std::bad_alloc&) {
    set_last_error(nullptr, "out of host memory: the system refused tenure's own bookkeeping");
    return TENURE_OUT_OF_MEMORY;
  }
}

void refuse_null(const char* parameter) { lifetime::fail(TENURE_INVALID_ARGUMENT, strf("{} is null", parameter)); }

void refuse_struct(uint32_t size) {
  lifetime::fail(TENURE_INVALID_ARGUMENT,
                 strf("a struct has the size {}: set `size` to its sizeof, and use no field that tenure {} lacks", size,
                      TENURE_VERSION));
}

void refuse_space(tenure_space space) {
  lifetime::fail(TENURE_INVALID_ARGUMENT, strf("there is no memory space with the number {}", space));
}

}  // namespace tenure::capi

const char* tenure_status_name(tenure_status status) {
  constexpr const char* kNames[] = {"PENDING",
                                    "ALREADY_CLOSED",
                                    "HELD",
                                    "OK",
                                    "INVALID_ARGUMENT",
                                    "INVALID_HANDLE",
                                    "WRONG_KIND",
                                    "CLOSED",
                                    "SEALED",
                                    "OVER_BUDGET",
                                    "OUT_OF_MEMORY",
                                    "WOULD_CYCLE",
                                    "ALREADY_ADOPTED",
                                    "STILL_HELD",
                                    "DESTRUCTOR_FAILED",
                                    "IN_DESTRUCTOR",
                                    "BUSY",
                                    "FORKED",
                                    "UNAVAILABLE",
                                    "INTERNAL",
                                    "OUT_OF_RANGE",
                                    "COLLECTED",
                                    "DEVICE_LOST",
                                    "DRIVER_ERROR",
                                    "TIMED_OUT",
                                    "LOAD_FAILED"};
  const int64_t index = int64_t{TENURE_PENDING} - status;
  return index >= 0 && index < std::ssize(kNames) ? kNames[index] : "UNKNOWN";
}

const char* tenure_report_text(const tenure_report* report) { return report ? report->source.text.c_str() : ""; }

size_t tenure_report_count(const tenure_report* report) { return report ? report->entries.size() : 0; }

const tenure_entry* tenure_report_entry(const tenure_report* report, size_t index) {
  return index < tenure_report_count(report) ? &report->entries[index] : nullptr;
}

void tenure_report_free(tenure_report* report) {
  if (report != tenure::capi::last_report) delete report;
}

const char* tenure_last_error() { return tenure::capi::last_message; }

const tenure_report* tenure_last_report() { return tenure::capi::last_report; }
