#include "engines/llama/models.hpp"

#include "base/text.hpp"

namespace tenure::engines::llama {

void Models::add_model(const void* model, const Object& object, std::string name) {
  const std::lock_guard lock(mutex_);
  members_[model] = {object.stack, object.bytes, std::move(name), nullptr};
}

bool Models::add_context(const void* context, const void* model) {
  const std::lock_guard lock(mutex_);
  return members_.insert_or_assign(context, Member{StackId::kUnknown, 0, {}, model}).second;
}

void Models::describe(const void* context, const Object& object) {
  const std::lock_guard lock(mutex_);
  members_.at(context).stack = object.stack;
  members_.at(context).bytes = object.bytes;
}

const void* Models::remove(const void* model_or_context) {
  const std::lock_guard lock(mutex_);
  const auto gone = members_.extract(model_or_context);
  if (!gone || gone.mapped().model) return gone ? gone.mapped().model : nullptr;
  // The next model may get this address, and must not inherit contexts.
  std::erase_if(members_, [&](const auto& entry) { return entry.second.model == model_or_context; });
  return nullptr;
}

// Models from one line are one incident, and their contexts from one line are one party.
void Models::contribute(record::Snapshot& snapshot) {
  struct Total {
    uint64_t count = 0, bytes = 0;
  };
  std::map<StackId, record::Incident> models;
  std::map<std::pair<StackId, StackId>, Total> contexts;
  const std::lock_guard lock(mutex_);
  for (const auto& [address, member] : members_) {
    if (!member.model) {
      const record::Incident none{
          .kind = record::kLiveModel, .type = "llama_model", .name = member.name, .count = 0, .stack = member.stack};
      record::Incident& incident = models.try_emplace(member.stack, none).first->second;
      ++incident.count;
      incident.bytes += member.bytes;
    } else if (const auto model = members_.find(member.model); model != members_.end()) {
      Total& total = contexts[{model->second.stack, member.stack}];
      ++total.count;
      total.bytes += member.bytes;
    }
  }
  for (const auto& [stacks, total] : contexts) {
    models[stacks.first].parties.push_back(
        {"used by " + with_commas(total.count), "llama_context", "", total.bytes, stacks.second});
  }
  for (auto& [stack, incident] : models) snapshot.incidents.push_back(std::move(incident));
}

}  // namespace tenure::engines::llama
