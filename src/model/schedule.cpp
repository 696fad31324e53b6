#include <algorithm>
#include <utility>

#include "model/graph.hpp"

namespace tenure::model {
namespace {

constexpr int kPipelineDepth = 4;

// A step with no space takes that of the last one that has.
template <class Iterator>
void spread(Graph& graph, Iterator step, const Iterator& end, bool gpus_only) {
  std::optional<Space> current;
  for (; step != end; ++step) {
    Tensor& tensor = graph.tensors[*step];
    if (tensor.role == Role::kView) continue;
    if (!tensor.space) tensor.space = current;
    current = gpus_only && tensor.space == kHost ? std::nullopt : tensor.space;
  }
}

void assign_spaces(Graph& graph) {
  for (const bool gpus_only : {true, false}) {
    spread(graph, graph.steps.begin(), graph.steps.end(), gpus_only);
    spread(graph, graph.steps.rbegin(), graph.steps.rend(), gpus_only);
  }
  for (Tensor& tensor : graph.tensors) {
    if (tensor.role == Role::kView) tensor.space = graph.tensors[tensor.owner].space;
  }
}

// Cuts the steps into runs on one space. Everything that a run needs from elsewhere is copied in before it starts.
class Splitter {
 public:
  Splitter(Graph& graph, size_t spaces, bool pipelined)
      : graph_(graph), spaces_(spaces), pipelined_(pipelined), copies_(graph.tensors.size() * spaces) {}

  void split() {
    for (const TensorId step : std::exchange(graph_.steps, {})) {
      if (graph_.tensors[step].role != Role::kView) localise(step);
      run_.push_back(step);
    }
    end_run();
  }

 private:
  bool is_foreign(TensorId id) const { return id != kNoTensor && graph_.tensors[id].space != space_; }

  void localise(TensorId step) {
    Tensor tensor = graph_.tensors[step];
    // A new run for each borrowed weight lets it reuse the memory of the one before.
    const bool borrows_weight = std::ranges::any_of(
        tensor.read(), [&](TensorId id) { return is_foreign(id) && graph_.tensors[id].role == Role::kWeight; });
    if (tensor.space != space_ || (borrows_weight && has_copies_)) end_run();
    space_ = *tensor.space;
    for (TensorId& source : tensor.sources) {
      if (source == kNoTensor) break;
      if (is_foreign(source)) source = copy_of(source);
    }
    graph_.tensors[step] = tensor;
  }

  TensorId copy_of(TensorId source) {
    TensorId& copy = copies_[source * spaces_ + space_];
    if (copy != kNoTensor) return copy;
    const Tensor& original = graph_.tensors[source];
    const Tensor brought{Role::kCopy, original.bytes + original.gaps, {source}, space_, kNoTensor, pipelined_};
    copy = graph_.add(brought);
    graph_.steps.push_back(copy);
    has_copies_ = true;
    if (pipelined_) reserve_for_pipeline(copy);
    return copy;
  }

  void end_run() {
    graph_.steps.insert(graph_.steps.end(), run_.begin(), run_.end());
    run_.clear();
    has_copies_ = false;
  }

  void reserve_for_pipeline(TensorId copy) {
    const Tensor& tensor = graph_.tensors[copy];
    graph_.inputs.push_back(copy);
    graph_.inputs.push_back(graph_.add({Role::kInput, tensor.bytes * (kPipelineDepth - 1), {}, tensor.space}));
  }

  Graph& graph_;
  size_t spaces_;
  bool pipelined_;
  std::vector<TensorId> copies_;
  std::vector<TensorId> run_;
  Space space_ = kHost;
  bool has_copies_ = false;
};

void deepen_inputs(Graph& graph) {
  std::vector<bool> read(graph.tensors.size());
  for (const TensorId step : graph.steps) {
    for (const TensorId source : graph.tensors[step].read()) read[source] = true;
  }
  for (const TensorId input : std::vector(graph.inputs)) {
    if (!read[input]) continue;
    graph.tensors[input].kept = true;
    graph.inputs.push_back(graph.add({Role::kInput, graph.tensors[input].bytes * (kPipelineDepth - 1), {}, kHost}));
  }
}

}  // namespace

void schedule(Graph& graph, size_t spaces, bool pipelined) {
  assign_spaces(graph);
  if (pipelined) deepen_inputs(graph);
  if (spaces > 1) Splitter(graph, spaces, pipelined).split();
}

}  // namespace tenure::model
