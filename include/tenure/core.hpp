// Scopes, objects and leases as RAII types. They only translate: core.h states the rules. Header-only, C++17.
#pragma once

#include <chrono>
#include <cstring>
#include <memory>
#include <memory_resource>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "tenure/core.h"

namespace tenure {
// Keeps these names apart from those of the library's own internals.
inline namespace v1 {

// As a default argument, it is the caller's line.
struct Site {
  static Site here(const char* function = __builtin_FUNCTION(), const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) noexcept {
    return {tenure_site_at(function, file, static_cast<uint32_t>(line))};
  }
  tenure_site id = 0;
};

class Report {
 public:
  explicit Report(tenure_report* owned) : report_(owned, tenure_report_free) {}
  std::string text() const { return tenure_report_text(report_.get()); }
  size_t size() const noexcept { return tenure_report_count(report_.get()); }
  // Valid while the report is.
  const tenure_entry& at(size_t index) const {
    if (index >= size()) throw std::out_of_range("the report has no such entry");
    return *tenure_report_entry(report_.get(), index);
  }

 private:
  std::shared_ptr<tenure_report> report_;
};

class Error : public std::runtime_error {
 public:
  Error(tenure_status status, const char* message) : std::runtime_error(message), status_(status) {}
  tenure_status status() const noexcept { return status_; }

 private:
  tenure_status status_;
};

// A budget or the system refused. `what` is the whole report.
class OutOfMemory : public std::bad_alloc {
 public:
  OutOfMemory(tenure_status status, const char* message) : error_(status, message) {}
  const char* what() const noexcept override { return error_.what(); }
  tenure_status status() const noexcept { return error_.status(); }

 private:
  Error error_;
};

[[noreturn]] inline void throw_last_error(tenure_status status) {
  if (status == TENURE_OVER_BUDGET || status == TENURE_OUT_OF_MEMORY) throw OutOfMemory(status, tenure_last_error());
  throw Error(status, tenure_last_error());
}

// Turns a failure of a C call into an exception.
inline tenure_status check(tenure_status status) {
  if (status < 0) throw_last_error(status);
  return status;
}

enum class CloseResult { kReleased = TENURE_RELEASED, kHeld = TENURE_HELD, kAlreadyClosed = TENURE_ALREADY_CLOSED };
enum class Access : uint32_t { kReadWrite = TENURE_READ_WRITE, kRead = TENURE_READ, kOverwrite = TENURE_OVERWRITE };

// Keeps an object alive, and gives its address.
class Lease {
 public:
  Lease() = default;
  explicit Lease(const tenure_lease& owned) noexcept : lease_(owned) {}
  Lease(Lease&& other) noexcept : lease_(std::exchange(other.lease_, {})) {}
  Lease& operator=(Lease other) noexcept {
    std::swap(lease_, other.lease_);
    return *this;
  }
  ~Lease() {
    if (lease_.handle) tenure_lease_release(lease_.handle);
  }

  template <class T = void>
  T* get() const noexcept {
    return static_cast<T*>(lease_.address);
  }
  uint64_t bytes() const noexcept { return lease_.bytes; }
  tenure_handle handle() const noexcept { return lease_.handle; }
  void release() {
    if (lease_.handle) check(tenure_lease_release(std::exchange(lease_, {}).handle));
  }

 private:
  tenure_lease lease_{};
};

struct BufferOptions {
  std::string name;
  tenure_space space = TENURE_HOST;
  bool zeroed = false;
  uint64_t alignment = 0;
  uint32_t flags = 0;  // such as TENURE_MIRRORED
  tenure_handle stream = 0;
};

struct AdoptOptions {
  std::string name;
  uint64_t bytes = 0;
  tenure_space space = TENURE_HOST;
  tenure_handle reservation = 0;
};

class Object;

// What scopes and objects share. It closes its handle when it goes, unless that was detached or is only borrowed.
class Owner {
 public:
  Owner(Owner&& other) noexcept : handle_(std::exchange(other.handle_, 0)), owns_(std::exchange(other.owns_, false)) {}
  Owner& operator=(Owner&& other) noexcept {
    Owner earlier(std::move(other));
    std::swap(handle_, earlier.handle_);
    std::swap(owns_, earlier.owns_);
    return *this;
  }
  ~Owner() {
    if (owns_) tenure_close(handle_);
  }

  tenure_handle handle() const noexcept { return handle_; }
  // Leaves the closing to its scope. The wrapper stays usable.
  tenure_handle detach() noexcept {
    owns_ = false;
    return handle_;
  }

  CloseResult close() { return static_cast<CloseResult>(check(tenure_close(handle_))); }
  // Throws an Error with the text of `why` if something still holds it after `timeout`.
  void unload(std::chrono::milliseconds timeout = {}) {
    const auto count = timeout.count();
    check(tenure_unload(handle_, count < 0 ? 0 : count > UINT32_MAX ? UINT32_MAX : static_cast<uint32_t>(count)));
  }
  void move_to(const Owner& owner) { check(tenure_move(handle_, owner.handle_)); }

  Report why() const { return ask(tenure_why); }
  Report list() const { return ask(tenure_list); }
  bool is_open() const { return state() == TENURE_STATE_OPEN; }
  bool is_destroyed() const { return state() == TENURE_STATE_DESTROYED; }

  // What an object makes is a part of it.
  Object allocate(uint64_t bytes, const BufferOptions& options = {}, Site site = Site::here()) const;
  Object reserve(uint64_t bytes, tenure_space space = TENURE_HOST, Site site = Site::here()) const;
  // `destroy(pointer)` runs when it is closed and unheld. If this throws, the pointer is still yours.
  template <class T, class Destroy>
  Object adopt(T* pointer, const char* type, Destroy destroy, const AdoptOptions& options = {},
               Site site = Site::here()) const;

 protected:
  Owner() = default;
  Owner(tenure_handle handle, bool owns) noexcept : handle_(handle), owns_(owns) {}
  Object make_buffer(decltype(tenure_allocate)* make, uint64_t bytes, const BufferOptions& options, Site site) const;

 private:
  Report ask(decltype(tenure_why)* question) const {
    tenure_report* report = nullptr;
    check(question(handle_, &report));
    return Report(report);
  }
  uint32_t state() const {
    uint32_t found = TENURE_STATE_DESTROYED;
    if (handle_) check(tenure_state(handle_, &found));
    return found;
  }

  tenure_handle handle_ = 0;
  bool owns_ = false;
};

// A buffer, an adopted object or a reservation.
class Object : public Owner {
 public:
  Object() = default;
  static Object own(tenure_handle handle) noexcept { return {handle, true}; }
  static Object borrow(tenure_handle handle) noexcept { return {handle, false}; }

  [[nodiscard]] Lease lease(Access access = Access::kReadWrite, Site site = Site::here()) const {
    tenure_lease made{};
    made.size = sizeof made;
    check(tenure_lease_acquire(handle(), static_cast<uint32_t>(access), site.id, &made));
    return Lease(made);
  }
  void retain(const Object& target) const { check(tenure_retain(handle(), target.handle())); }
  void unretain(const Object& target) const { check(tenure_unretain(handle(), target.handle())); }
  // A buffer in the scope that this object is in now.
  Object derive(uint64_t bytes, const BufferOptions& options = {}, Site site = Site::here()) const {
    return make_buffer(tenure_derive, bytes, options, site);
  }

 private:
  Object(tenure_handle handle, bool owns) noexcept : Owner(handle, owns) {}
};

class Scope : public Owner {
 public:
  Scope() = default;
  explicit Scope(const std::string& name, Site site = Site::here()) : Scope(process(), name, site) {}
  Scope(const Owner& owner, const std::string& name, Site site = Site::here())
      : Owner(create(owner, name, site), true) {}
  static Scope process() noexcept { return borrow(tenure_process_scope()); }
  static Scope borrow(tenure_handle handle) noexcept { return {handle, false}; }

  void set_budget(uint64_t bytes, tenure_space space = TENURE_HOST) const {
    check(tenure_set_budget(handle(), space, bytes));
  }
  void seal(bool sealed = true) const { check(tenure_seal(handle(), sealed)); }
  tenure_usage usage(tenure_space space = TENURE_HOST) const {
    tenure_usage found{};
    found.size = sizeof found;
    check(tenure_scope_usage(handle(), space, &found));
    return found;
  }

 protected:
  Scope(tenure_handle handle, bool owns) noexcept : Owner(handle, owns) {}

 private:
  static tenure_handle create(const Owner& owner, const std::string& name, Site site) {
    tenure_handle made = 0;
    check(tenure_scope_create(owner.handle(), name.c_str(), site.id, &made));
    return made;
  }
};

inline Object Owner::make_buffer(decltype(tenure_allocate)* make, uint64_t bytes, const BufferOptions& options,
                                 Site site) const {
  const uint32_t flags = options.flags | (options.zeroed ? uint32_t{TENURE_ZEROED} : 0);
  const tenure_buffer_options raw{sizeof raw, site.id,           options.name.c_str(), options.space,
                                  flags,      options.alignment, options.stream};
  tenure_handle made = 0;
  check(make(handle_, bytes, &raw, &made));
  return Object::own(made);
}

inline Object Owner::allocate(uint64_t bytes, const BufferOptions& options, Site site) const {
  return make_buffer(tenure_allocate, bytes, options, site);
}

inline Object Owner::reserve(uint64_t bytes, tenure_space space, Site site) const {
  tenure_handle made = 0;
  check(tenure_reserve(handle_, space, bytes, site.id, &made));
  return Object::own(made);
}

template <class T, class Destroy>
Object Owner::adopt(T* pointer, const char* type, Destroy destroy, const AdoptOptions& options, Site site) const {
  auto kept = std::make_unique<Destroy>(std::move(destroy));
  const tenure_destructor call = [](void* object, void* context) noexcept {
    const std::unique_ptr<Destroy> function(static_cast<Destroy*>(context));
    try {
      (*function)(static_cast<T*>(object));
      return 0;
    } catch (...) {
      return 1;
    }
  };
  const tenure_adopt_options raw{sizeof raw, site.id, options.name.c_str(), options.space, 0, options.bytes,
                                 kept.get(), nullptr, options.reservation,  nullptr};
  tenure_handle made = 0;
  check(tenure_adopt(handle_, const_cast<std::remove_cv_t<T>*>(pointer), type, call, &raw, &made));
  kept.release();  // NOLINT(bugprone-unused-return-value): `call` deletes it
  return Object::own(made);
}

// Puts standard containers in a scope and under its budget. Each block is leased until it is given back, so a container
// that outlives the scope stays valid, and `why` shows it.
class MemoryResource : public std::pmr::memory_resource {
 public:
  explicit MemoryResource(const Scope& scope, Site site = Site::here()) noexcept
      : scope_(scope.handle()), site_(site) {}

 private:
  // Stored after the caller's bytes.
  struct Trailer {
    tenure_handle buffer, lease;
  };

  void* do_allocate(size_t bytes, size_t alignment) override {
    if (bytes > static_cast<size_t>(1) << 55) throw std::bad_array_new_length();
    Object buffer =
        Scope::borrow(scope_).allocate(bytes + sizeof(Trailer), {"pmr", TENURE_HOST, false, alignment}, site_);
    tenure_lease lease{};
    lease.size = sizeof lease;
    check(tenure_lease_acquire(buffer.handle(), TENURE_READ_WRITE, site_.id, &lease));
    const Trailer trailer{buffer.detach(), lease.handle};
    std::memcpy(static_cast<char*>(lease.address) + bytes, &trailer, sizeof trailer);
    return lease.address;
  }
  void do_deallocate(void* block, size_t bytes, size_t) override {
    Trailer trailer{};
    std::memcpy(&trailer, static_cast<char*>(block) + bytes, sizeof trailer);
    tenure_lease_release(trailer.lease);
    tenure_close(trailer.buffer);
  }
  bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override { return this == &other; }

  tenure_handle scope_;
  Site site_;
};

// Records this process for `tenure report`, as TENURE_RECORD=FOLDER does.
inline void start_recording(const std::string& folder) { check(tenure_record(folder.c_str())); }
inline void snapshot() { check(tenure_snapshot()); }

}  // namespace v1
}  // namespace tenure
