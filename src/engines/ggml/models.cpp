#include "engines/ggml/models.hpp"

#include <map>

#include "base/text.hpp"
#include "engines/ggml/descriptor.hpp"
#include "engines/hooking.hpp"
#include "hook/locked_source.hpp"
#include "hook/model_identity.hpp"

namespace tenure::engines::ggml {
namespace {

struct Member {
  const record::Type* type;
  StackId stack;
  std::string name;
  bool is_context = false;
  const void* model = nullptr;  // of a context, while that lives
  std::string home = "host";
  // By space. Outside its home, a figure's address is that part's key in the ledger.
  std::map<std::string, uint64_t> bytes;

  uint64_t total_bytes() const {
    uint64_t total = 0;
    for (const auto& [space, size] : bytes) total += size;
    return total;
  }
};

// What several members of one line have.
struct Total {
  const Member* first = nullptr;
  uint64_t count = 0;
  uint64_t bytes = 0;
  Sizes sizes;

  // Nothing if all is on the host.
  void list_sizes(std::vector<record::Party>& parties, uint32_t parent) const {
    if (std::ranges::all_of(sizes, [](const auto& size) { return size.first.first == "host"; })) return;
    for (const auto& [place, size] : sizes)
      parties.push_back({describe(place), "", "", size, StackId::kUnknown, parent});
  }
};

class Models final : public hook::LockedSource {
 public:
  void add_buffer(const void* address, Buffer buffer) {
    const std::lock_guard lock(mutex_);
    erase_buffer(address);
    if (buffer.space != "host") resize(buffer.owner, buffer.space, static_cast<int64_t>(buffer.bytes));
    buffers_.emplace(address, std::move(buffer));
  }

  void join(const void* whole, std::span<void* const> pieces) {
    const std::lock_guard lock(mutex_);
    pieces_[whole].assign(pieces.begin(), pieces.end());
  }

  // A build may have inlined the calls that free the pieces.
  void remove_buffer(const void* address) {
    const std::lock_guard lock(mutex_);
    erase_buffer(address);
    if (const auto whole = pieces_.extract(address)) {
      for (const void* piece : whole.mapped()) erase_buffer(piece);
    }
  }

  Sizes sizes_of(const void* owner) {
    const std::lock_guard lock(mutex_);
    Sizes sizes;
    for (const auto& [address, buffer] : buffers_) {
      if (buffer.owner == owner) sizes[{buffer.space, buffer.role}] += buffer.bytes;
    }
    return sizes;
  }

  void hand_over(const void* from, const void* to) {
    const std::lock_guard lock(mutex_);
    if (!to) std::erase_if(buffers_, [&](const auto& entry) { return entry.second.owner == from; });
    for (auto& [address, buffer] : buffers_) {
      if (buffer.owner != from) continue;
      buffer.owner = to;
      if (buffer.space != "host") resize(to, buffer.space, static_cast<int64_t>(buffer.bytes));
    }
  }

  // An old entry point may call the new one, so the address may be here already, with its buffers.
  void add(const void* address, Object object, const void* call, Member member) {
    const std::lock_guard lock(mutex_);
    erase_member(address);
    std::map<std::string, uint64_t> by_space{{"host", object.bytes}};
    for (auto& [key, buffer] : buffers_) {
      if (buffer.owner == call) buffer.owner = address;
      if (buffer.owner == address && buffer.space != "host") by_space[buffer.space] += buffer.bytes;
    }
    const auto weight = [](const auto& part) {
      return std::pair(part.first.find(':') != std::string::npos, part.second);
    };
    std::tie(object.space, object.bytes) = *std::ranges::max_element(by_space, {}, weight);
    made(address, object);
    member.home = object.space;
    member.bytes = {{object.space, object.bytes}};
    members_.emplace(address, std::move(member));
    for (const auto& [space, bytes] : by_space) {
      if (space != object.space) resize(address, space, static_cast<int64_t>(bytes));
    }
  }

  void resize_on_host(const void* address, int64_t change) {
    const std::lock_guard lock(mutex_);
    resize(address, "host", change);
  }

  void remove(const void* model_or_context) {
    const std::lock_guard lock(mutex_);
    erase_member(model_or_context);
    std::erase_if(buffers_, [&](const auto& entry) { return entry.second.owner == model_or_context; });
    // The next model may get this address, and must not inherit contexts.
    for (auto& [address, member] : members_) {
      if (member.model == model_or_context) member.model = nullptr;
    }
  }

  void forget() override {
    const std::lock_guard lock(mutex_);
    members_.clear();
    buffers_.clear();
    pieces_.clear();
  }

  // Models from one line are one incident, and their contexts from one line are one party.
  void contribute(record::Snapshot& snapshot) override {
    std::map<StackId, Total> models;
    std::map<StackId, std::map<StackId, Total>> contexts;
    const std::lock_guard lock(mutex_);
    const auto total_of = [&](const void* address) -> Total* {
      const auto member = members_.find(address);
      if (member == members_.end()) return nullptr;
      if (!member->second.is_context) return &models[member->second.stack];
      const auto model = members_.find(member->second.model);
      return model == members_.end() ? nullptr : &contexts[model->second.stack][member->second.stack];
    };
    for (const auto& [address, member] : members_) {
      if (Total* total = total_of(address))
        *total = {total->first ? total->first : &member, total->count + 1, total->bytes + member.total_bytes()};
    }
    for (const auto& [address, buffer] : buffers_) {
      if (Total* total = total_of(buffer.owner)) total->sizes[{buffer.space, buffer.role}] += buffer.bytes;
    }
    for (const auto& [stack, copies] : models) {
      std::vector<record::Party> parties;
      copies.list_sizes(parties, 0);
      for (const auto& [made_at, users] : contexts[stack]) {
        parties.push_back({"used by " + with_commas(users.count), users.first->type->name, "", users.bytes, made_at});
        users.list_sizes(parties, static_cast<uint32_t>(parties.size()));
      }
      snapshot.incidents.push_back({.kind = record::kLiveModel,
                                    .type = copies.first->type->name,
                                    .name = copies.first->name,
                                    .count = copies.count,
                                    .bytes = copies.bytes,
                                    .stack = stack,
                                    .parties = std::move(parties)});
    }
  }

 private:
  void resize(const void* address, const std::string& space, int64_t change) {
    const auto known = members_.find(address);
    if (known == members_.end() || change == 0) return;
    Member& member = known->second;
    const auto [part, is_new] = member.bytes.try_emplace(space);
    uint64_t& bytes = part->second;
    if (is_new)
      hook::ledger().add(&bytes, {.type = member.type, .stack = member.stack, .space = space, .is_work = false}, 0);
    change = std::max(change, -static_cast<int64_t>(bytes));
    bytes += static_cast<uint64_t>(change);
    hook::resized(space == member.home ? address : &bytes, change);
  }

  void erase_buffer(const void* address) {
    const auto gone = buffers_.extract(address);
    if (!gone) return;
    const Buffer& buffer = gone.mapped();
    if (!buffer.owner) releasing(address);
    if (buffer.space != "host") resize(buffer.owner, buffer.space, -static_cast<int64_t>(buffer.bytes));
  }

  void erase_member(const void* address) {
    const auto gone = members_.extract(address);
    if (!gone) return;
    for (const auto& [space, bytes] : gone.mapped().bytes) releasing(&bytes);
  }

  std::map<const void*, Member> members_;
  std::map<const void*, Buffer> buffers_;
  std::map<const void*, std::vector<const void*>> pieces_;
};

// Null until there is a model or a buffer, so that freeing needs no memory.
constinit std::atomic<Models*> known_models = nullptr;

Models& models() { return *(known_models = &source<Models>()); }

}  // namespace

void buffer_made(const void* address, Buffer buffer) {
  const Object object{&kBuffer, buffer.owner ? StackId::kUnknown : here(), buffer.bytes, buffer.space};
  const bool is_alone = !buffer.owner;
  models().add_buffer(address, std::move(buffer));
  if (is_alone) made(address, object);
}

void buffers_joined(const void* whole, std::span<void* const> pieces) { models().join(whole, pieces); }

void buffer_freed(const void* address) {
  if (Models* known = known_models) known->remove_buffer(address);
}

Sizes sizes_of(const void* owner) { return owner ? models().sizes_of(owner) : Sizes(); }

void hand_over_buffers(const void* from, const void* to) { models().hand_over(from, to); }

void model_made(const void* model, Object object, const void* call, const char* path) {
  object.model = hook::identity_of_file(path);
  object.name = file_name(path ? path : "");
  models().add(model, object, call, {object.type, object.stack, std::string(object.name)});
}

void context_made(const void* context, const Object& object, const void* call, const void* model) {
  models().add(context, object, call, {object.type, object.stack, {}, true, model});
}

void resized_on_host(const void* model_or_context, int64_t change) {
  models().resize_on_host(model_or_context, change);
}

void forget(const void* model_or_context) noexcept {
  if (Models* known = known_models) known->remove(model_or_context);
}

}  // namespace tenure::engines::ggml
