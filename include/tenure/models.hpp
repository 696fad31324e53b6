// More models than fit, as RAII types. They only translate: models.h states the rules. Header-only, C++17.
#pragma once

#include <algorithm>
#include <cstdio>
#include <functional>
#include <vector>

#include "tenure/core.hpp"
#include "tenure/models.h"

namespace tenure {
inline namespace v1 {

struct ModelOptions {
  std::string size;  // a first guess: "90M", or "host=200M,cuda:0=4G"
  std::string file;  // or else the model's file
  bool pinned = false;
  std::chrono::milliseconds idle_timeout{};  // zero for none
};

template <class T>
class Models;

// Keeps one or several models loaded.
template <class T>
class ModelLease {
 public:
  ModelLease() = default;
  ModelLease(ModelLease&& other) noexcept { *this = std::move(other); }
  ModelLease& operator=(ModelLease&& other) noexcept {
    if (this == &other) return *this;
    release();
    lease_ = std::exchange(other.lease_, 0);
    first_ = std::exchange(other.first_, nullptr);
    all_.swap(other.all_);
    return *this;
  }
  ~ModelLease() { release(); }

  T& operator*() const { return (*this)[0]; }
  T* operator->() const { return &(*this)[0]; }
  // In the order of the names.
  T& operator[](size_t index) const {
    if (!lease_) throw Error(TENURE_CLOSED, "the lease was released");
    return *static_cast<Loaded*>(index ? all_.at(index) : first_)->model;
  }

  void release() noexcept {
    if (lease_) tenure_models_release(std::exchange(lease_, 0));
    all_.clear();
  }

 private:
  friend class Models<T>;
  struct Loaded {
    std::shared_ptr<T> model;
    std::weak_ptr<T> witness;
  };

  tenure_model_lease lease_ = 0;
  void* first_ = nullptr;
  std::vector<void*> all_;
};

// A loader returns a unique_ptr or a shared_ptr, whose deleter is the unloader. A copy of a shared_ptr that outlives
// the unload makes it fail. Loaders run on tenure's thread, and one that has stalled may outlive the set.
template <class T>
class Models {
 public:
  using Loader = std::function<std::shared_ptr<T>()>;
  using Timeout = std::chrono::milliseconds;
  static constexpr Timeout kDefaultTimeout = std::chrono::minutes(1);

  explicit Models(const std::string& budget, const std::string& name = {}) {
    check(tenure_models_create(name.c_str(), budget.c_str(), &handle_));
  }
  Models(Models&& other) noexcept : handle_(std::exchange(other.handle_, 0)) {}
  Models& operator=(Models other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Models() {
    if (handle_) tenure_models_close(handle_);
  }

  void add(const std::string& name, Loader load, const ModelOptions& options = {}, Site site = Site::here()) {
    enter(name, std::move(load), options, 0, site);
  }
  // Later leases get the new version, and the old one goes when its last lease ends.
  void replace(const std::string& name, Loader load, const ModelOptions& options = {}, Site site = Site::here()) {
    enter(name, std::move(load), options, TENURE_MODEL_REPLACES, site);
  }
  void pin(const std::string& name, bool pinned = true) { check(tenure_models_pin(handle_, name.c_str(), pinned)); }

  [[nodiscard]] ModelLease<T> lease(const std::string& name, Timeout timeout = kDefaultTimeout,
                                    Site site = Site::here()) {
    ModelLease<T> made;
    check(tenure_models_lease(handle_, name.c_str(), milliseconds(timeout), site.id, &made.lease_, &made.first_));
    return made;
  }
  // All at once or none, so it cannot deadlock.
  [[nodiscard]] ModelLease<T> lease_all(const std::vector<std::string>& names, Timeout timeout = kDefaultTimeout,
                                        Site site = Site::here()) {
    std::vector<const char*> raw(names.size());
    std::transform(names.begin(), names.end(), raw.begin(), [](const std::string& name) { return name.c_str(); });
    ModelLease<T> made;
    made.all_.resize(names.size() + 1);
    tenure_status status = check(tenure_models_request(handle_, raw.data(), raw.size(), milliseconds(timeout), site.id,
                                                       nullptr, nullptr, &made.lease_, made.all_.data()));
    while (status == TENURE_PENDING) status = check(tenure_models_await(made.lease_, UINT32_MAX, made.all_.data()));
    made.all_.pop_back();
    made.first_ = made.all_.front();
    return made;
  }

  void unload(const std::string& name, Timeout timeout = {}) {
    check(tenure_models_unload(handle_, name.c_str(), milliseconds(timeout)));
  }
  Report why() const {
    tenure_report* report = nullptr;
    check(tenure_models_why(handle_, &report));
    return Report(report);
  }
  // Of one model, or of all.
  tenure_model_stats stats(const std::string& name = {}, tenure_space space = TENURE_HOST) const {
    tenure_model_stats found{};
    found.size = sizeof found;
    check(tenure_models_stats(handle_, name.empty() ? nullptr : name.c_str(), space, &found));
    return found;
  }
  CloseResult close() { return static_cast<CloseResult>(check(tenure_models_close(handle_))); }
  tenure_models handle() const noexcept { return handle_; }

 private:
  using Loaded = typename ModelLease<T>::Loaded;

  static uint32_t milliseconds(Timeout time) {
    return static_cast<uint32_t>(std::clamp<Timeout::rep>(time.count(), 0, UINT32_MAX));
  }

  static int load(void* context, tenure_load* result) noexcept {
    try {
      const std::shared_ptr<T> model = (*static_cast<Loader*>(context))();
      if (!model) throw std::runtime_error("it returned null");
      result->object = new Loaded{model, model};
      return 0;
    } catch (const std::exception& error) {
      std::snprintf(result->error, sizeof result->error, "%s", error.what());
    } catch (...) {
      std::snprintf(result->error, sizeof result->error, "it threw something that is no std::exception");
    }
    return 1;
  }

  static int drop(void* object, void*) noexcept {
    static_cast<Loaded*>(object)->model.reset();
    return 0;
  }

  static uint32_t look(void* object, void*, uint32_t question, char* holder, size_t size) noexcept {
    auto* loaded = static_cast<Loaded*>(object);
    const long owners = loaded->witness.use_count();
    // Where make_shared put the object beside its count, the witness keeps that block.
    if (!owners) loaded->witness.reset();
    if (owners && question == TENURE_CHECK_NAME) std::snprintf(holder, size, "held by %ld other shared_ptr", owners);
    if (question == TENURE_CHECK_END) delete loaded;
    return owners ? TENURE_MODEL_ALIVE : TENURE_MODEL_GONE;
  }

  void enter(const std::string& name, Loader loader, const ModelOptions& options, uint32_t flags, Site site) {
    auto kept = std::make_unique<Loader>(std::move(loader));
    const tenure_model model{sizeof model,
                             site.id,
                             *kept ? load : nullptr,
                             drop,
                             kept.get(),
                             options.size.c_str(),
                             options.file.c_str(),
                             flags | (options.pinned ? uint32_t{TENURE_MODEL_PINNED} : 0),
                             milliseconds(options.idle_timeout),
                             look,
                             [](void* context) { delete static_cast<Loader*>(context); }};
    check(tenure_models_add(handle_, name.c_str(), &model));
    kept.release();  // NOLINT(bugprone-unused-return-value): the last callback deletes it
  }

  tenure_models handle_ = 0;
};

}  // namespace v1
}  // namespace tenure
