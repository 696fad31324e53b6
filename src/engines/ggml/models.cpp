#include "engines/ggml/models.hpp"

#include <map>

#include "base/text.hpp"
#include "hook/locked_source.hpp"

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

  // False if it was known already: an engine's old name for a call may call the new one.
  bool add(const void* address, Member member) {
    const std::lock_guard lock(mutex_);
    return members_.insert_or_assign(address, std::move(member)).second;
  }

  // Returns a context's model.
  const void* remove(const void* model_or_context) {
    const std::lock_guard lock(mutex_);
    const auto gone = members_.extract(model_or_context);
    if (!gone || gone.mapped().model) return gone ? gone.mapped().model : nullptr;
    // The next model may get this address, and must not inherit contexts.
    std::erase_if(members_, [&](const auto& entry) { return entry.second.model == model_or_context; });
    return nullptr;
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

const void* forget(const void* model_or_context) {
  Models* known = known_models;
  return known ? known->remove(model_or_context) : nullptr;
}

}  // namespace

void model_made(const void* model, const Object& object, const char* path) {
  made(model, object);
  models().add(model, {object.type, object.stack, object.bytes, std::string(file_name(path ? path : ""))});
}

void free_model(const record::Type& type, void (*original)(void*), void* model) {
  release_once(type, model, [=] {
    forget(model);
    original(model);
    trim_malloc();
  });
}

void context_made(const record::Type& type, const void* context, const void* model, uint64_t bytes) {
  bool keeps_use = false;
  if (context) {
    observe([&] {
      const StackId stack = here();
      made(context, {&type, stack, bytes});
      keeps_use = models().add(context, {&type, stack, bytes, {}, model});
    });
  }
  if (!keeps_use) hook::end_use(model);
}

void free_context(const record::Type& type, void (*original)(void*), void* context) {
  release_once(type, context, [=] {
    const void* model = forget(context);
    original(context);
    if (model) hook::end_use(model);
  });
}

}  // namespace tenure::engines::ggml
