// Plans and arenas.
#include "tenure/plan.h"

#include <bit>

#include "base/error.hpp"
#include "base/text.hpp"
#include "buffer/reservation.hpp"
#include "capi/boundary.hpp"
#include "plan/graph.hpp"
#include "plan/solve.hpp"

struct tenure_plan {
  // Each buffer type is one space of the problem.
  struct Type {
    uint32_t first_slot;
    tenure::buffer::BufferType source;
    uint64_t alignment = 1;
  };
  struct Solved {
    tenure::plan::Plan plan;
    std::vector<tenure::plan::Location> nodes;
    std::vector<uint32_t> type_of_buffer;
    std::vector<tenure::buffer::Attempt> attempts;
  };

  std::vector<Type> types;
  std::vector<uint32_t> type_of_slot;
  tenure::plan::Problem problem;
  std::vector<tenure::plan::Node> nodes;
  std::optional<Solved> solved;
};

namespace tenure::capi {
namespace {

constexpr uint64_t kDefaultAlignment = 64;

void require(bool condition, const char* fault) {
  if (!condition) throw InputError(fault);
}

std::optional<uint64_t> unless_zero(uint64_t bytes) { return bytes ? std::optional(bytes) : std::nullopt; }

uint32_t type_of(const tenure_plan& plan, uint32_t slot) {
  if (slot >= plan.type_of_slot.size()) throw InputError(strf("the plan has no slot {}", slot));
  return plan.type_of_slot[slot];
}

uint64_t alignment_of(uint64_t given) {
  lifetime::check_alignment(given);
  return given ? given : kDefaultAlignment;
}

std::string name_or_number(const char* name, size_t index) {
  return name ? std::string(text_of(name)) : std::to_string(index);
}

template <class Plan>
auto& solution(Plan* plan) {
  require(required(plan, "the plan").solved.has_value(), "the plan is not solved: call tenure_plan_solve first");
  return *plan->solved;
}

// Runs `add`, which returns the new index.
template <class Given, class Add>
tenure_status adding(tenure_plan* plan, const Given* given, uint32_t* index, Add add) {
  return guarded([&] {
    const size_t added = add(required(plan, "the plan"), read_struct(&required(given, "what is to be added")));
    plan->solved.reset();
    if (index) *index = static_cast<uint32_t>(added);
  });
}

size_t add_slot(tenure_plan& plan, const tenure_plan_slot& slot) {
  require(plan.type_of_slot.size() < plan::kMaxSpaces, "a plan has at most 4,096 slots");
  require(!slot.allocate == !slot.destroy && (slot.allocate || !slot.context),
          "a slot's own allocator needs both `allocate` and `destroy`");
  const buffer::BufferType source{space_of(slot.space), slot.context, slot.allocate, slot.destroy};
  const auto index = static_cast<uint32_t>(plan.type_of_slot.size());
  const auto type =
      static_cast<uint32_t>(std::ranges::find(plan.types, source, &tenure_plan::Type::source) - plan.types.begin());
  // So that running out of memory below leaves the three lists in step.
  plan.types.reserve(type + 1);
  plan.type_of_slot.reserve(index + 1);
  const plan::Space wanted{lifetime::name_of(source.space), unless_zero(slot.capacity_bytes),
                           unless_zero(slot.max_chunk_bytes <= plan::kMaxBytes ? slot.max_chunk_bytes : 0)};
  if (type == plan.types.size()) {
    plan.problem.add_space(wanted);
    plan.types.push_back({index, source});
  }
  const plan::Space& shared = plan.problem.spaces()[type];
  require((!wanted.capacity || wanted.capacity == shared.capacity) &&
              (!wanted.max_chunk || wanted.max_chunk == shared.max_chunk),
          "a slot that shares an earlier slot's allocation cannot have other limits");
  plan.type_of_slot.push_back(type);
  return index;
}

size_t add_buffer(tenure_plan& plan, const tenure_plan_buffer& given) {
  require(plan.nodes.empty(), "a plan has buffers or nodes, not both");
  return plan.problem.add({.id = name_or_number(given.name, plan.problem.buffers().size()),
                           .lower = given.lower,
                           .upper = given.upper,
                           .size = given.bytes,
                           .alignment = alignment_of(given.alignment),
                           .space = type_of(plan, given.slot)});
}

size_t add_node(tenure_plan& plan, const tenure_plan_node& given) {
  require(plan.problem.buffers().empty(), "a plan has buffers or nodes, not both");
  require((given.flags & ~(TENURE_NODE_INPUT | TENURE_NODE_OUTPUT | TENURE_NODE_VIEW)) == 0,
          "a node has an unknown flag");
  require(given.source_count <= plan::kMaxBuffers, "a node has more sources than a plan can have nodes");
  require(static_cast<uint32_t>(std::bit_width(given.in_place)) <= given.source_count,
          "`in_place` names a source that the node does not have");
  if (given.source_count > 0) required(given.sources, "`sources`");
  plan::Node node{.name = name_or_number(given.name, plan.nodes.size()),
                  .size = given.bytes,
                  .alignment = alignment_of(given.alignment),
                  .space = type_of(plan, given.slot),
                  .sources = std::vector(given.sources, given.sources + given.source_count),
                  .view_offset = given.view_offset,
                  .input = (given.flags & TENURE_NODE_INPUT) != 0,
                  .output = (given.flags & TENURE_NODE_OUTPUT) != 0};
  if (given.flags & TENURE_NODE_VIEW) node.view_of = given.view_of;
  for (uint32_t bits = given.in_place; bits; bits &= bits - 1)
    node.may_overwrite.push_back(node.sources[std::countr_zero(bits)]);
  plan::check_node(plan.nodes, node);
  plan.nodes.push_back(std::move(node));
  return plan.nodes.size() - 1;
}

void solve(tenure_plan& plan, const tenure_plan_options& given) {
  require((given.flags & ~TENURE_PLAN_NO_SEARCH) == 0, "the options have an unknown flag");
  plan::Options options{.threads = std::min(given.threads, 1024U)};
  if (given.time_limit_ms) options.time_limit = std::chrono::milliseconds(given.time_limit_ms);
  if (given.flags & TENURE_PLAN_NO_SEARCH) options.time_limit = {};
  tenure_plan::Solved solved;
  // A graph's buffers go into a copy, since later nodes change their lifetimes.
  std::optional<plan::Problem> lowered;
  if (!plan.nodes.empty()) solved.nodes = plan::add_graph(lowered.emplace(plan.problem), plan.nodes);
  const plan::Problem& problem = lowered ? *lowered : plan.problem;
  solved.plan = plan::solve(problem, options);
  for (const plan::Buffer& buffer : problem.buffers()) {
    solved.type_of_buffer.push_back(buffer.space);
    plan.types[buffer.space].alignment = std::max(plan.types[buffer.space].alignment, buffer.alignment);
  }
  plan.solved = std::move(solved);
}

uint32_t code_of(plan::Fit fit) {
  return fit == plan::Fit::kFits         ? TENURE_FITS
         : fit == plan::Fit::kImpossible ? TENURE_PROVEN_NOT_TO_FIT
                                         : TENURE_NOT_FOUND_IN_TIME;
}

}  // namespace
}  // namespace tenure::capi

using namespace tenure;
using namespace tenure::capi;

tenure_status tenure_plan_create(tenure_plan** plan) {
  return guarded([&] {
    required(plan, "the place for the new plan") = nullptr;
    *plan = new tenure_plan;
  });
}

void tenure_plan_free(tenure_plan* plan) { delete plan; }

tenure_status tenure_plan_add_slot(tenure_plan* plan, const tenure_plan_slot* slot, uint32_t* index) {
  return adding(plan, slot, index, add_slot);
}

tenure_status tenure_plan_add_buffer(tenure_plan* plan, const tenure_plan_buffer* buffer, uint32_t* index) {
  return adding(plan, buffer, index, add_buffer);
}

tenure_status tenure_plan_add_node(tenure_plan* plan, const tenure_plan_node* node, uint32_t* index) {
  return adding(plan, node, index, add_node);
}

tenure_status tenure_plan_solve(tenure_plan* plan, const tenure_plan_options* options) {
  return guarded([&] { solve(required(plan, "the plan"), read_struct(options)); });
}

tenure_status tenure_plan_get_need(const tenure_plan* plan, uint32_t slot, tenure_plan_need* given) {
  return guarded([&] {
    const tenure_plan::Solved& solved = solution(plan);
    tenure_plan_need& need = writable_struct(given, "the place for the need");
    const uint32_t type = type_of(*plan, slot);
    const plan::SpacePlan& space = solved.plan.spaces[type];
    const buffer::Attempt* attempt = solved.attempts.empty() ? nullptr : &solved.attempts[type];
    need = {.size = need.size,
            .space = static_cast<tenure_space>(plan->types[type].source.space),
            .first_slot = plan->types[type].first_slot,
            .fit = code_of(space.fit),
            .optimal = space.optimal(),
            .attempted = attempt != nullptr,
            .status = attempt ? attempt->status : TENURE_OK};
    if (slot != need.first_slot) return;
    need.chunk_count = static_cast<uint32_t>(space.chunks.size());
    need.required_bytes = space.required;
    need.lower_bound_bytes = space.lower_bound;
    need.reused_bytes = attempt ? attempt->reused_bytes : 0;
    need.refused_bytes = attempt ? attempt->refused_bytes : 0;
  });
}

tenure_status tenure_plan_get_place(const tenure_plan* plan, uint32_t index, tenure_plan_place* given) {
  return guarded([&] {
    const tenure_plan::Solved& solved = solution(plan);
    tenure_plan_place& place = writable_struct(given, "the place for the answer");
    if (index >= plan->nodes.size() + plan->problem.buffers().size()) {
      throw InputError(strf("the plan has no buffer or node {}", index));
    }
    const plan::Location location = solved.nodes.empty() ? plan::Location{index, 0} : solved.nodes[index];
    const uint32_t type = solved.type_of_buffer[location.buffer];
    const uint64_t chunk_size = plan->problem.spaces()[type].max_chunk.value_or(UINT64_MAX);
    const uint64_t offset = solved.plan.offsets[location.buffer];
    place = {.size = place.size,
             .first_slot = plan->types[type].first_slot,
             .chunk = static_cast<uint32_t>(offset / chunk_size),
             .offset = offset % chunk_size + location.offset};
    if (!solved.attempts.empty() && place.chunk < solved.attempts[type].chunks.size()) {
      place.buffer = static_cast<tenure_handle>(solved.attempts[type].chunks[place.chunk]);
    }
  });
}

tenure_status tenure_arena_create(tenure_handle owner, const char* name, tenure_site site, tenure_handle* arena) {
  const void* caller = __builtin_return_address(0);
  return making(arena, [&] { return buffer::create_arena(handle_of(owner), text_of(name), site_of(site, caller)); });
}

tenure_status tenure_plan_reserve(tenure_plan* plan, tenure_handle arena, tenure_site site) {
  const void* caller = __builtin_return_address(0);
  return guarded([&] {
    tenure_plan::Solved& solved = solution(plan);
    solved.attempts.clear();
    std::vector<buffer::Demand> demands;
    demands.reserve(plan->types.size());
    for (size_t type = 0; type < plan->types.size(); ++type) {
      demands.push_back({plan->types[type].source, solved.plan.spaces[type].chunks, plan->types[type].alignment});
    }
    buffer::reserve_in_arena(handle_of(arena), demands, site_of(site, caller), report_exception, solved.attempts);
  });
}
