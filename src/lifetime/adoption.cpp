#include "lifetime/adoption.hpp"

#include <array>
#include <set>

#include "base/text.hpp"
#include "lifetime/immortal.hpp"
#include "lifetime/lifetime.hpp"

namespace tenure::lifetime {
namespace {

// Split by address, so that threads seldom meet. ThreadSanitizer follows at most 64 locks, and fork takes them all.
struct alignas(64) Shard {
  using Keys = std::set<std::pair<void*, std::string>>;
  std::mutex mutex;
  Keys keys;
};
using Shards = std::array<Shard, 32>;

class Adopted final : public Payload {
 public:
  Adopted(void* pointer, std::string_view type, tenure_destructor destructor)
      : pointer_(pointer),
        destructor_(destructor),
        shard_(&immortal<Shards>()[mix(0, reinterpret_cast<uintptr_t>(pointer)) % std::tuple_size_v<Shards>]) {
    const std::lock_guard lock(shard_->mutex);
    const auto [key, added] = shard_->keys.emplace(pointer, type);
    if (!added) fail(TENURE_ALREADY_ADOPTED, strf("the {} at {} is already adopted", printable(type), pointer));
    key_ = key;
  }
  ~Adopted() override { forget(); }

  void destroy() override {
    // First, because another object may get the address as soon as the destructor frees it.
    forget();
    call_destructor(destructor_, pointer_, context);
  }

 private:
  void forget() {
    if (!shard_) return;
    const std::lock_guard lock(shard_->mutex);
    shard_->keys.erase(key_);
    shard_ = nullptr;
  }

  void* pointer_;
  tenure_destructor destructor_;
  Shard* shard_;
  Shard::Keys::iterator key_;
};

}  // namespace

void call_destructor(tenure_destructor destructor, void* pointer, void* context) {
  if (const int code = destructor ? destructor(pointer, context) : 0) {
    fail(TENURE_DESTRUCTOR_FAILED, strf("it returned {}", code));
  }
}

Handle adopt(const ObjectSpec& spec, tenure_destructor destructor, void* context, tenure_executor executor) {
  if (!spec.address) fail(TENURE_INVALID_ARGUMENT, "the pointer to adopt is null");
  if (spec.type.empty()) fail(TENURE_INVALID_ARGUMENT, "an adopted object needs a type, such as \"llama_model\"");
  auto payload = std::make_unique<Adopted>(spec.address, spec.type, destructor);
  payload->context = context;
  payload->executor = executor;
  return create(spec, std::move(payload));
}

void freeze_adoptions() {
  for (Shard& shard : immortal<Shards>()) shard.mutex.lock();
}

void thaw_adoptions() {
  for (Shard& shard : immortal<Shards>()) shard.mutex.unlock();
}

}  // namespace tenure::lifetime
