#include "buffer/reservation.hpp"

#include <algorithm>
#include <atomic>
#include <bitset>
#include <numeric>
#include <optional>

#include "backend/error.hpp"
#include "base/text.hpp"
#include "lifetime/allocator.hpp"

namespace tenure::buffer {
namespace {

using lifetime::Failure;
using lifetime::Handle;

constexpr std::string_view kChunkType = "arena chunk";

struct Chunk {
  Handle handle = Handle::kNull;
  uint64_t bytes = 0;
  uint64_t alignment = 0;
};

struct Holding {
  BufferType type;
  std::vector<Chunk> chunks;
};

// The chunks are its parts, so the registry closes them with it.
struct Arena final : lifetime::Payload {
  std::atomic_flag busy;  // not a lock, because a pressure callback may call back in
  std::vector<Holding> holdings;
};

class ForeignChunk final : public lifetime::Payload {
 public:
  ForeignChunk(const BufferType& type, uint64_t bytes) : type_(type), bytes_(bytes) {}

  void* acquire() override { return pointer_ = type_.allocate(bytes_, type_.context); }
  void destroy() override {
    if (pointer_) lifetime::call_destructor(type_.destroy, pointer_, type_.context);
  }

 private:
  BufferType type_;
  uint64_t bytes_;
  void* pointer_ = nullptr;
};

// The registry records a destructor that fails, and the outcome of a reservation does not depend on one.
void let_go(tenure_status (*end)(Handle), Handle handle) noexcept {
  try {
    if (handle != Handle::kNull) end(handle);
  } catch (const std::exception&) {
  }
}

// One reservation in progress. Unless it is committed, it closes what it allocated.
class Reserving {
 public:
  Reserving(Handle handle, StackId site, StatusOfException status_of_exception)
      : handle_(handle),
        site_(site),
        status_of_exception_(status_of_exception),
        lease_(lifetime::lease(handle, {.site = site, .accesses = false})) {}
  Reserving(const Reserving&) = delete;
  ~Reserving() {
    for (const Handle chunk : committed_ ? replaced_ : fresh_) let_go(lifetime::close, chunk);
    // Left in a cache, they would look taken to a caller who asks the device what is free in order to refit.
    for (size_t space = 0; space < grown_.size(); ++space) {
      if (grown_[space] && !committed_) lifetime::trim(static_cast<lifetime::Space>(space));
    }
    if (arena_) arena_->busy.clear();
    let_go(lifetime::release, lease_.handle);
  }

  void begin() {
    auto* arena = dynamic_cast<Arena*>(lease_.payload);
    if (!arena) lifetime::fail(TENURE_WRONG_KIND, "a plan can be reserved only in an arena from tenure_arena_create");
    if (arena->busy.test_and_set()) lifetime::fail(TENURE_BUSY, "another plan is being reserved in this arena");
    arena_ = arena;
    holdings_ = arena->holdings;
  }

  Attempt attempt(const Demand& demand) {
    auto holding = std::ranges::find(holdings_, demand.type, &Holding::type);
    if (holding == holdings_.end()) holding = holdings_.insert(holding, {demand.type});
    holding->chunks.resize(std::max(holding->chunks.size(), demand.chunks.size()));
    Attempt result;
    for (size_t index = 0; index < demand.chunks.size(); ++index) {
      Chunk& chunk = holding->chunks[index];
      const uint64_t bytes = demand.chunks[index];
      if (bytes == 0 || suffices(chunk, bytes, demand.alignment)) {
        result.reused_bytes += bytes;
      } else if (const tenure_status status = replace(chunk, bytes, demand); status != TENURE_OK) {
        result.status = status;
        result.refused_bytes += bytes;
      }
      result.chunks.push_back(bytes ? chunk.handle : Handle::kNull);
    }
    return result;
  }

  void commit() {
    arena_->holdings = std::move(holdings_);
    committed_ = true;
  }

  std::optional<Failure> first_refusal;

 private:
  static bool suffices(const Chunk& chunk, uint64_t bytes, uint64_t alignment) {
    return chunk.bytes >= bytes && chunk.alignment >= alignment &&
           lifetime::state_of(chunk.handle) == TENURE_STATE_OPEN;
  }

  tenure_status note_refusal(const Failure& failure) {
    if (!first_refusal) first_refusal = failure;
    return failure.status;
  }

  tenure_status replace(Chunk& chunk, uint64_t bytes, const Demand& demand) {
    replaced_.push_back(chunk.handle);
    Handle& made = fresh_.emplace_back();
    const lifetime::ObjectSpec spec{.owner = handle_,
                                    .bytes = bytes,
                                    .space = demand.type.space,
                                    .site = site_,
                                    .type = kChunkType,
                                    .acquires = demand.type.allocate != nullptr};
    try {
      made = spec.acquires ? lifetime::create(spec, std::make_unique<ForeignChunk>(demand.type, bytes))
                           : lifetime::allocate(spec, demand.alignment, TENURE_LONG_LIVED);
    } catch (const Failure& failure) {
      return note_refusal(failure);
    } catch (const backend::Error& error) {
      return note_refusal({status_of_exception_(), {error.what()}});
    }
    if (!spec.acquires) grown_.set(lifetime::index_of(spec.space));
    chunk = {made, bytes, demand.alignment};
    return TENURE_OK;
  }

  Handle handle_;
  StackId site_;
  StatusOfException status_of_exception_;
  lifetime::Lease lease_;
  Arena* arena_ = nullptr;  // once it is ours
  std::vector<Holding> holdings_;
  std::vector<Handle> fresh_;
  std::vector<Handle> replaced_;
  std::bitset<lifetime::kSpaceCount> grown_;
  bool committed_ = false;
};

std::string describe_attempts(std::span<const Demand> demands, std::span<const Attempt> attempts) {
  std::string text = "the plan could not be reserved, and nothing was changed. It needs:\n";
  for (size_t index = 0; index < demands.size(); ++index) {
    const uint64_t bytes = std::reduce(demands[index].chunks.begin(), demands[index].chunks.end());
    const uint64_t refused = attempts[index].refused_bytes;
    text += strf("  {:8} {:>10} ({})  {}\n", lifetime::name_of(demands[index].type.space), format_size(bytes),
                 plural(bytes, "byte"),
                 refused == 0       ? "fits"
                 : refused == bytes ? "refused"
                                    : format_size(refused) + " of that refused");
  }
  return text;
}

}  // namespace

Handle create_arena(Handle owner, std::string_view name, StackId site) {
  return lifetime::create({.owner = owner, .site = site, .name = name, .type = "arena"}, std::make_unique<Arena>());
}

void reserve_in_arena(Handle arena, std::span<const Demand> demands, StackId site,
                      StatusOfException status_of_exception, std::vector<Attempt>& attempts) {
  Reserving reserving(arena, site, status_of_exception);
  reserving.begin();
  std::vector<Attempt> made;
  made.reserve(demands.size());
  for (const Demand& demand : demands) made.push_back(reserving.attempt(demand));
  attempts = std::move(made);
  if (!reserving.first_refusal) return reserving.commit();

  for (Attempt& attempt : attempts) attempt.chunks.clear();
  lifetime::Report& report = reserving.first_refusal->report;
  report.text = describe_attempts(demands, attempts) + "The first refusal: " + report.text;
  throw Failure(reserving.first_refusal->status, std::move(report));
}

}  // namespace tenure::buffer
