// Finds the user's line. JVMTI gives a frame as two numbers, so only the first visit to a line has to name it.
#include <jvmti.h>

#include <array>
#include <atomic>
#include <mutex>
#include <set>
#include <span>

#include "bridge.hpp"
#include "engines/registry.hpp"
#include "runtimes/java/frames.hpp"

namespace tenure::java {
namespace {

// Native.site and the public method that called it.
constexpr jint kOwnFrames = 2;
constexpr jint kMaxFrames = 32;
constexpr tenure_site kNotTheUsers = 0;

struct Place {
  bool is(const jvmtiFrameInfo& frame) const { return method == frame.method && location == frame.location; }
  auto operator<=>(const Place&) const = default;

  jmethodID method;
  jlocation location;
  tenure_site site;
};

// Places are never freed, so `recent` is read without a lock. The program's code bounds their number.
struct Places {
  std::array<std::atomic<const Place*>, 4096> recent{};
  std::mutex mutex;
  std::set<Place> all;
};

constinit std::atomic<bool> capturing = true;
constinit std::atomic<jvmtiEnv*> shared_tools = nullptr;
Places* places = nullptr;

runtimes::java::Interface* as_interface(void* pointer) { return static_cast<runtimes::java::Interface*>(pointer); }

// Threads that race here each get an environment, which does no harm.
jvmtiEnv* find_tools() {
  if (jvmtiEnv* known = shared_tools) return known;
  return shared_tools = reinterpret_cast<jvmtiEnv*>(runtimes::java::open_tools(as_interface(runtime.vm)).environment);
}

tenure_site register_frame(JNIEnv* env, jvmtiEnv* tools, const jvmtiFrameInfo& place) {
  const std::optional<Frame> frame =
      runtimes::java::name_frame(as_interface(tools), as_interface(env), {place.method, place.location});
  if (!frame || !engines::is_users(*frame)) return kNotTheUsers;
  const tenure_frame named{sizeof named, TENURE_JAVA, frame->function.c_str(), frame->file.c_str(), frame->line};
  tenure_site site = 0;
  return tenure_site_register(&named, 1, &site) == TENURE_OK ? site : TENURE_NO_SITE;
}

const Place* find_place(const jvmtiFrameInfo& frame) {
  const std::lock_guard lock(places->mutex);
  const auto found = places->all.lower_bound({frame.method, frame.location, 0});
  return found != places->all.end() && found->is(frame) ? &*found : nullptr;
}

tenure_site site_of(JNIEnv* env, jvmtiEnv* tools, const jvmtiFrameInfo& frame) {
  const uint64_t key = reinterpret_cast<uintptr_t>(frame.method) ^ (static_cast<uint64_t>(frame.location) << 40);
  std::atomic<const Place*>& slot = places->recent[(key * 0x9e3779b97f4a7c15) >> 52];
  const Place* place = slot;
  if (place && place->is(frame)) return place->site;
  place = find_place(frame);
  if (!place) {
    // Outside the lock: JVMTI can wait for a safepoint.
    const tenure_site site = register_frame(env, tools, frame);
    const std::lock_guard lock(places->mutex);
    place = &*places->all.insert({frame.method, frame.location, site}).first;
  }
  slot = place;
  return place->site;
}

tenure_site capture(JNIEnv* env) {
  jvmtiEnv* tools = capturing.load(std::memory_order_relaxed) ? find_tools() : nullptr;
  if (!tools) return TENURE_NO_SITE;
  // Each frame costs time, and the first is nearly always the one; an integration adds a few.
  jvmtiFrameInfo first{};
  if (tools->GetFrameLocation(nullptr, kOwnFrames, &first.method, &first.location) != JVMTI_ERROR_NONE) {
    return TENURE_NO_SITE;
  }
  if (const tenure_site site = site_of(env, tools, first); site != kNotTheUsers) return site;
  std::array<jvmtiFrameInfo, kMaxFrames> frames;
  jint start = kOwnFrames + 1;
  for (const jint wanted : {6, kMaxFrames}) {
    jint count = 0;
    if (tools->GetStackTrace(nullptr, start, wanted, frames.data(), &count) != JVMTI_ERROR_NONE) break;
    for (const jvmtiFrameInfo& frame : std::span(frames.data(), static_cast<size_t>(count))) {
      if (const tenure_site site = site_of(env, tools, frame); site != kNotTheUsers) return site;
    }
    start += wanted;
  }
  return TENURE_NO_SITE;
}

}  // namespace

void add_sites(Methods& methods) {
  places = new Places;
  methods.add("site", [](JNIEnv* env) { return capture(env); });
  methods.add("captureSites", [](JNIEnv*, jboolean enabled) { capturing = enabled; });
}

}  // namespace tenure::java
