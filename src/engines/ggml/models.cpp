#include "engines/ggml/models.hpp"

#include <map>

#include "base/text.hpp"
#include "engines/hooking.hpp"
#include "hook/locked_source.hpp"
#include "hook/model_identity.hpp"

namespace tenure::engines::ggml {
namespace {

// Which contexts were made from which model.
class Models final : public hook::LockedSource {
 public:
  struct Member {
    const record::Type* type;
    StackId stack;
    uint64_t bytes;
    std::string name;
    const void* model = nullptr;  // null for a model
  };

  void add(const void* address, Member member) {
    const std::lock_guard lock(mutex_);
    members_.insert_or_assign(address, std::move(member));
  }

  void remove(const void* model_or_context) {
    const std::lock_guard lock(mutex_);
    const auto gone = members_.extract(model_or_context);
    if (!gone || gone.mapped().model) return;
    // The next model may get this address, and must not inherit contexts.
    std::erase_if(members_, [&](const auto& entry) { return entry.second.model == model_or_context; });
  }

  void forget() override {
    const std::lock_guard lock(mutex_);
    members_.clear();
  }

  // Models from one line are one incident, and their contexts from one line are one party.
  void contribute(record::Snapshot& snapshot) override {
    struct Total {
      const record::Type* type = nullptr;
      uint64_t count = 0, bytes = 0;
    };
    std::map<StackId, record::Incident> models;
    std::map<std::pair<StackId, StackId>, Total> contexts;
    const std::lock_guard lock(mutex_);
    for (const auto& [address, member] : members_) {
      if (!member.model) {
        const record::Incident none{.kind = record::kLiveModel,
                                    .type = member.type->name,
                                    .name = member.name,
                                    .count = 0,
                                    .stack = member.stack};
        record::Incident& incident = models.try_emplace(member.stack, none).first->second;
        ++incident.count;
        incident.bytes += member.bytes;
      } else if (const auto model = members_.find(member.model); model != members_.end()) {
        Total& total = contexts[{model->second.stack, member.stack}];
        total = {member.type, total.count + 1, total.bytes + member.bytes};
      }
    }
    for (const auto& [stacks, total] : contexts) {
      models[stacks.first].parties.push_back(
          {"used by " + with_commas(total.count), total.type->name, "", total.bytes, stacks.second});
    }
    for (auto& [stack, incident] : models) snapshot.incidents.push_back(std::move(incident));
  }

 private:
  std::map<const void*, Member> members_;
};

// Null until there is a model, so that freeing needs no memory.
constinit std::atomic<Models*> known_models = nullptr;

Models& models() { return *(known_models = &source<Models>()); }

}  // namespace

void model_made(const void* model, Object object, const char* path) {
  object.model = hook::identity_of_file(path);
  object.name = file_name(path ? path : "");
  made(model, object);
  models().add(model, {object.type, object.stack, object.bytes, std::string(object.name)});
}

void context_made(const void* context, const Object& object, const void* model) {
  made(context, object);
  models().add(context, {object.type, object.stack, object.bytes, {}, model});
}

void forget(const void* model_or_context) noexcept {
  if (Models* known = known_models) known->remove(model_or_context);
}

}  // namespace tenure::engines::ggml
