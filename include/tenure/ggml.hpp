// Plans a ggml graph, reserves it in a scope and places its tensors, in place of ggml_gallocr. Header-only, C++17.
// It needs ggml's public headers, so tenure.hpp does not include it.
#pragma once

#include <ggml-backend.h>
#include <ggml.h>

#include <functional>
#include <tuple>
#include <unordered_map>

#include "tenure/plan.hpp"

namespace tenure {
inline namespace v1 {

// The CPU's buffer type gets tenure's own memory. Any other allocates for itself, and is charged to `space`.
struct GgmlSlot {
  ggml_backend_buffer_type_t type = ggml_backend_cpu_buffer_type();
  tenure_space space = TENURE_HOST;
};

// Which slot a tensor is for. Empty for the first.
using GgmlSlotOf = std::function<uint32_t(const ggml_tensor*)>;

namespace detail {

// A graph's tensors as nodes, with each leaf just before its first reader.
class GgmlGraph {
 public:
  GgmlGraph(ggml_cgraph* graph, const std::vector<GgmlSlot>& slots, const GgmlSlotOf& slot_of)
      : slots_(slots), slot_of_(slot_of) {
    for (int index = 0; index < ggml_graph_n_nodes(graph); ++index) {
      ggml_tensor* tensor = ggml_graph_node(graph, index);
      PlanNode node = describe(tensor);
      for (int position = 0; position < GGML_MAX_SRC; ++position) {
        ggml_tensor* source = tensor->src[position];
        if (!source || source == tensor) continue;  // a cast names itself as its target
        if (is_ours(tensor) && is_ours(source) && can_overwrite(tensor, position))
          node.in_place |= 1U << node.sources.size();
        node.sources.push_back(index_of(source));
      }
      append(tensor, std::move(node));
    }
    // ggml keeps a result that nothing reads, marked as an output or not, and programs rely on that.
    std::vector<bool> is_read(nodes.size());
    for (const PlanNode& node : nodes) {
      for (const uint32_t source : node.sources) is_read[source] = true;
      if (node.view_of) is_read[*node.view_of] = true;
    }
    for (size_t index = 0; index < nodes.size(); ++index) {
      if (!is_read[index]) nodes[index].flags |= TENURE_NODE_OUTPUT;
    }
  }

  // Tensors that have memory already, such as weights, and their views are nodes of no bytes.
  static bool is_ours(const ggml_tensor* tensor) {
    return !tensor->data && !(tensor->view_src && tensor->view_src->data);
  }

  std::vector<PlanNode> nodes;
  std::vector<ggml_tensor*> tensors;

 private:
  // ggml's public headers do not say which operations work in place. One that is missing here only costs memory.
  static bool can_overwrite(const ggml_tensor* tensor, int position) {
    const ggml_tensor* source = tensor->src[position];
    if (source->type != tensor->type || !ggml_are_same_shape(source, tensor) || !ggml_are_same_stride(source, tensor)) {
      return false;
    }
    switch (tensor->op) {
      case GGML_OP_ADD:
      case GGML_OP_SUB:
      case GGML_OP_MUL:
      case GGML_OP_DIV:
        return true;
      case GGML_OP_ADD1:
      case GGML_OP_ADD_ID:
      case GGML_OP_DIAG_MASK_INF:
      case GGML_OP_DIAG_MASK_ZERO:
      case GGML_OP_FILL:
      case GGML_OP_LOG:
      case GGML_OP_RMS_NORM:
      case GGML_OP_ROPE:
      case GGML_OP_SCALE:
      case GGML_OP_SOFT_MAX:
      case GGML_OP_SQR:
      case GGML_OP_SQRT:
      case GGML_OP_UNARY:
        return position == 0;
      default:
        return false;
    }
  }

  PlanNode describe(ggml_tensor* tensor) {
    PlanNode node{tensor->name};
    if (!is_ours(tensor)) return node;
    if (tensor->flags & GGML_TENSOR_FLAG_INPUT) node.flags |= TENURE_NODE_INPUT;
    if (tensor->flags & GGML_TENSOR_FLAG_OUTPUT) node.flags |= TENURE_NODE_OUTPUT;
    if (tensor->view_src) {
      node.view_of = index_of(tensor->view_src);
      node.view_offset = std::min<uint64_t>(tensor->view_offs, nodes[*node.view_of].bytes);
      return node;
    }
    node.slot = slot_of_ ? slot_of_(tensor) : 0;
    ggml_backend_buffer_type_t type = slots_.at(node.slot).type;
    node.alignment = ggml_backend_buft_get_alignment(type);
    // Even an empty tensor needs an address inside a buffer.
    node.bytes = GGML_PAD(std::max<size_t>(ggml_backend_buft_get_alloc_size(type, tensor), 1), node.alignment);
    return node;
  }

  // What no node computes is a leaf, which the program fills before the graph runs.
  uint32_t index_of(ggml_tensor* tensor) {
    if (const auto known = indexes_.find(tensor); known != indexes_.end()) return known->second;
    PlanNode leaf = describe(tensor);
    leaf.flags |= TENURE_NODE_INPUT;
    return append(tensor, std::move(leaf));
  }

  uint32_t append(ggml_tensor* tensor, PlanNode node) {
    nodes.push_back(std::move(node));
    tensors.push_back(tensor);
    return indexes_[tensor] = static_cast<uint32_t>(nodes.size() - 1);
  }

  const std::vector<GgmlSlot>& slots_;
  const GgmlSlotOf& slot_of_;
  std::unordered_map<const ggml_tensor*, uint32_t> indexes_;
};

}  // namespace detail

// For one thread at a time. Placed tensors are valid until it goes, or until a larger graph is reserved or placed.
class GgmlAllocator {
 public:
  explicit GgmlAllocator(const Owner& owner, std::vector<GgmlSlot> slots = {GgmlSlot{}},
                         const SolveOptions& options = {}, Site site = Site::here())
      : arena_(owner, "ggml graph", site), slots_(std::move(slots)), options_(options), reserved_(slots_.size()) {}

  // What the graph needs in each slot. It allocates nothing.
  std::vector<tenure_plan_need> measure(ggml_cgraph* graph, const GgmlSlotOf& slot_of = {}) const {
    return solved(detail::GgmlGraph(graph, slots_, slot_of).nodes, false).needs();
  }

  // Reserves room for a graph, such as the largest to come, and leaves its tensors alone. Throws OutOfMemory if any
  // slot was refused; `needs` then tells of each, and what was placed before stays valid.
  void reserve(ggml_cgraph* graph, const GgmlSlotOf& slot_of = {}, Site site = Site::here()) {
    reserve_nodes(detail::GgmlGraph(graph, slots_, slot_of).nodes, site);
  }

  // Reserves likewise, and gives an address to each tensor of the graph that has none.
  void place(ggml_cgraph* graph, const GgmlSlotOf& slot_of = {}, Site site = Site::here()) {
    detail::GgmlGraph described(graph, slots_, slot_of);
    reserve_nodes(std::move(described.nodes), site);
    for (const auto& entry : chunks_) ggml_backend_buffer_reset(entry.second.buffer);
    for (uint32_t index = 0; index < described.tensors.size(); ++index) {
      if (place_tensor(described.tensors[index], index, site) != GGML_STATUS_SUCCESS) {
        throw Error(TENURE_INTERNAL,
                    (std::string("ggml could not set up the tensor ") + described.tensors[index]->name).c_str());
      }
    }
  }

  // Of the latest `reserve` or `place`, one for each slot. Sizes are as small as was needed to fit what is reserved.
  std::vector<tenure_plan_need> needs() const { return plan_.needs(); }

 private:
  struct Chunk {
    Lease lease;
    ggml_backend_buffer_t buffer = nullptr;
    std::unique_ptr<ggml_backend_buffer, decltype(&ggml_backend_buffer_free)> wrapper{nullptr,
                                                                                      ggml_backend_buffer_free};
  };

  static bool has_own_memory(const GgmlSlot& slot) { return slot.type != ggml_backend_cpu_buffer_type(); }

  static void* allocate_chunk(uint64_t bytes, void* type) {
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(static_cast<ggml_backend_buffer_type_t>(type), bytes);
    if (buffer) ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_COMPUTE);
    return buffer;
  }
  static int destroy_chunk(void* buffer, void* /*type*/) {
    ggml_backend_buffer_free(static_cast<ggml_backend_buffer_t>(buffer));
    return 0;
  }

  static bool same_shape(const PlanNode& a, const PlanNode& b) {
    const auto fields = [](const PlanNode& n) {
      return std::tie(n.bytes, n.sources, n.flags, n.in_place, n.slot, n.alignment, n.view_of, n.view_offset);
    };
    return fields(a) == fields(b);
  }

  // With what is reserved as the capacity, a smaller graph seldom needs any search.
  Plan solved(const std::vector<PlanNode>& nodes, bool within_reserved) const {
    Plan plan;
    for (size_t index = 0; index < slots_.size(); ++index) {
      const GgmlSlot& slot = slots_[index];
      const bool own = has_own_memory(slot);
      plan.add_slot({0, slot.space, within_reserved ? reserved_[index] : 0, ggml_backend_buft_get_max_size(slot.type),
                     own ? allocate_chunk : nullptr, own ? destroy_chunk : nullptr, own ? slot.type : nullptr});
    }
    for (const PlanNode& node : nodes) plan.add_node(node);
    plan.solve(options_);
    return plan;
  }

  void reserve_nodes(std::vector<PlanNode> nodes, Site site) {
    // Generating text builds the same graph again for each token.
    if (nodes.empty() || !std::equal(nodes.begin(), nodes.end(), planned_.begin(), planned_.end(), same_shape)) {
      plan_ = solved(nodes, true);
      planned_ = std::move(nodes);
    }
    plan_.reserve(arena_, site);
    const std::vector<tenure_plan_need> met = needs();
    for (size_t slot = 0; slot < met.size(); ++slot)
      reserved_[slot] = std::max(reserved_[slot], met[slot].required_bytes);
    for (auto chunk = chunks_.begin(); chunk != chunks_.end();) {
      chunk = Object::borrow(chunk->first).is_open() ? std::next(chunk) : chunks_.erase(chunk);
    }
  }

  ggml_status place_tensor(ggml_tensor* tensor, uint32_t index, Site site) {
    if (tensor->view_src) {
      return !tensor->buffer && tensor->view_src->buffer ? ggml_backend_view_init(tensor) : GGML_STATUS_SUCCESS;
    }
    if (tensor->data) return GGML_STATUS_SUCCESS;
    const tenure_plan_place where = plan_.place(index);
    ggml_backend_buffer_t buffer = buffer_of(where, site);
    return ggml_backend_tensor_alloc(buffer, tensor,
                                     static_cast<char*>(ggml_backend_buffer_get_base(buffer)) + where.offset);
  }

  ggml_backend_buffer_t buffer_of(const tenure_plan_place& where, Site site) {
    if (const auto known = chunks_.find(where.buffer); known != chunks_.end()) return known->second.buffer;
    Chunk chunk{Object::borrow(where.buffer).lease(Access::kReadWrite, site)};
    if (!has_own_memory(slots_[where.first_slot])) {
      chunk.wrapper.reset(ggml_backend_cpu_buffer_from_ptr(chunk.lease.get(), chunk.lease.bytes()));
      ggml_backend_buffer_set_usage(chunk.wrapper.get(), GGML_BACKEND_BUFFER_USAGE_COMPUTE);
    }
    chunk.buffer = chunk.wrapper ? chunk.wrapper.get() : chunk.lease.get<ggml_backend_buffer>();
    return chunks_.emplace(where.buffer, std::move(chunk)).first->second.buffer;
  }

  Arena arena_;
  std::vector<GgmlSlot> slots_;
  SolveOptions options_;
  std::vector<uint64_t> reserved_;  // by slot
  Plan plan_;
  std::vector<PlanNode> planned_;  // what `plan_` is for
  std::unordered_map<tenure_handle, Chunk> chunks_;
};

}  // namespace v1
}  // namespace tenure
