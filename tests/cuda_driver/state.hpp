// All that the test driver knows. One lock guards it.
#pragma once

#include <cuda.h>
#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace test_cuda {

inline constexpr size_t kGranularity = size_t{2} << 20;
inline constexpr int kHost = -1;

// Bytes that count against a device, or as pinned, until the last reference goes.
struct Memory {
  Memory(int owner, size_t size);
  Memory(const Memory&) = delete;
  ~Memory();
  const int device;
  const size_t bytes;
  char* data;
};

enum class Kind { kPlain, kManaged, kPinned, kRegistered, kMapped };

struct Mapping {
  Kind kind;
  size_t bytes;
  int context;  // whose reset frees it
  std::shared_ptr<Memory> memory;
  bool accessible = true;
  std::set<int> peers;  // for mapped memory, the other devices that were given access
  CUmemoryPool pool = nullptr;
};

// What it has reserved beyond its blocks counts against the device, and goes down to the threshold at a
// synchronisation.
struct Pool {
  int device;
  uint64_t threshold = 0;
  uint64_t used = 0;
  uint64_t idle = 0;
};

struct Array {
  int context;
  std::shared_ptr<Memory> memory;
};

struct Queue;

// Reached when the queue has run that many operations.
struct Point {
  std::shared_ptr<Queue> queue;
  uint64_t count = 0;
  bool reached() const;
};

struct Operation {
  std::function<bool()> run;  // false for an illegal address
  std::vector<Point> after;
};

struct Queue {
  int device;
  bool blocking;  // ordered against the default stream
  uint64_t id;
  std::deque<Operation> operations;
  uint64_t done = 0;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  bool global_capture = false;
  uint64_t capture_id = 0;
};

struct Event {
  int device;
  bool timed;
  Point point;
  std::shared_ptr<double> milliseconds;
};

struct Device {
  uint64_t total = 0;
  bool can_map = true;
  bool has_peers = true;
  std::set<int> enabled_peers;  // whose plain memory it may reach
  uint64_t used = 0;
  int references = 0;
  uint64_t context_id = 0;  // zero while the primary context is inactive
  CUresult lost = CUDA_SUCCESS;
  std::shared_ptr<Queue> default_queue;
};

struct Fault {
  CUresult error;
  int successes;
  int failures;
};

struct State {
  std::mutex mutex;
  pid_t started_by = 0;
  std::vector<Device> devices;
  uint64_t pinned = 0;
  uint64_t last_id = 0;

  std::map<CUdeviceptr, Mapping> mappings;
  std::map<CUdeviceptr, size_t> reservations;
  std::map<CUmemGenericAllocationHandle, std::shared_ptr<Memory>> handles;
  std::map<CUmemoryPool, Pool> pools;
  std::map<void*, Array> arrays;

  bool held = false;
  std::vector<std::shared_ptr<Queue>> queues;  // with those whose stream is destroyed but not yet empty
  std::map<CUstream, std::shared_ptr<Queue>> streams;
  std::map<CUevent, Event> events;

  std::map<std::string, Fault> faults;
  std::map<std::string, int> delays;  // in milliseconds
  std::map<std::string, uint64_t> calls;
  uint64_t allocations = 0;
  uint64_t violations = 0;
  uint64_t copies[3] = {};
  uint64_t copied_bytes[3] = {};
};

State& state();

// What a call needs. Each includes those before it.
enum class Needs { kNothing, kInit, kContext, kNoCapture };

// Locks, counts the call, and works out whether it fails before it starts.
class Entry {
 public:
  Entry(const char* function, Needs needs);
  CUresult refusal = CUDA_SUCCESS;

 private:
  std::unique_lock<std::mutex> lock_;
};

#define ENTER(needs)                                               \
  const test_cuda::Entry entry(__func__, test_cuda::Needs::needs); \
  if (entry.refusal != CUDA_SUCCESS) return entry.refusal

#define REQUIRE(rule) \
  if (!(rule)) return test_cuda::violation(CUDA_ERROR_INVALID_VALUE)

CUresult violation(CUresult error);
bool is_device(int device);
// The device of the thread's context, or kHost.
int current_device();
CUcontext context_of(int device);
int device_of(CUcontext context);
// The outcome of a call that waited for the current device.
CUresult device_status();

// Calls `visit` for each piece of the range, and returns false if some of it is not accessible device memory.
bool each_piece(CUdeviceptr address, size_t bytes, const std::function<void(char*, size_t)>& visit = {});
// Null if there is none.
const Mapping* mapping_at(CUdeviceptr address);
void free_memory_of(int device);
// Null if the device has no room.
std::shared_ptr<Memory> take(int device, size_t bytes);
CUresult allocate_plain(CUdeviceptr* address, size_t bytes, int device);
CUresult release(CUdeviceptr address, Kind kind);
void trim_pools(int device);
bool are_peers(int one, int other);
// Whether a kernel on the device may use the range.
bool reaches(int device, CUdeviceptr address, size_t bytes);

// Null for a handle that is no stream.
std::shared_ptr<Queue> queue_of(CUstream stream, int device = current_device());
CUresult enqueue(CUstream stream, std::function<bool()> run, std::vector<Point> after = {});
bool step(Queue& queue);
void run_until(const Point& point);
Point end_of(const std::shared_ptr<Queue>& queue);
void finish_work_of(int device);
// Spoils the captures on a device, or those of its blocking streams. False if there were none.
bool ruin_captures(int device, bool only_blocking);

}  // namespace test_cuda
