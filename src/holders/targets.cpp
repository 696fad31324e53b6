#include "holders/targets.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "hook/model_identity.hpp"

namespace tenure::holders {
namespace {

using enum record::Suspect::Kind;

constexpr size_t kMostSuspects = 32;
constexpr uint32_t kMostCopies = 16;

void number_copies(std::vector<Target>& targets) {
  std::ranges::sort(targets, {}, &Target::born);
  uint32_t copy = 0;
  for (Target& target : targets) target.copy = std::min(++copy, kMostCopies);
}

// Copies of a model are tensors of several sizes that each exist equally often, and were made one set after another.
std::vector<Target> copies_among(const std::vector<Target>& tensors) {
  constexpr double kSmallestModel = 4 * kMiB;
  std::map<uint64_t, std::vector<Target>> by_contents;
  for (const Target& tensor : tensors) {
    if (const uint64_t contents = hook::identity_of_bytes(tensor.address(), static_cast<size_t>(tensor.bytes)))
      by_contents[contents].push_back(tensor);
  }
  std::map<size_t, double> bytes_by_copies{{0, 0}};
  for (const auto& [contents, twins] : by_contents) {
    if (twins.size() > 1 && twins.size() <= kMostCopies) bytes_by_copies[twins.size()] += twins.front().bytes;
  }
  const auto [copies, bytes] = *std::ranges::max_element(bytes_by_copies, {}, [](auto& entry) { return entry.second; });
  std::vector<Target> found;
  std::set<double> sizes;
  Clock::time_point first_ended;
  Clock::time_point first_began = Clock::time_point::max();
  Clock::time_point last_began = Clock::time_point::max();
  for (auto& [contents, twins] : by_contents) {
    if (twins.size() != copies) continue;
    number_copies(twins);
    sizes.insert(twins.front().bytes);
    first_ended = std::max(first_ended, twins.front().born);
    first_began = std::min(first_began, twins.front().born);
    last_began = std::min(last_began, twins.back().born);
    found.insert(found.end(), twins.begin(), twins.end());
  }
  // A time of birth is that of the last snapshot. Layers that were copied from one are made all at once.
  const bool are_apart = !found.empty() && first_ended - std::chrono::seconds(1) <= last_began &&
                         last_began - first_began >= std::chrono::milliseconds(180);
  return bytes >= kSmallestModel && sizes.size() > 1 && are_apart ? found : std::vector<Target>();
}

}  // namespace

TargetSample::TargetSample(std::span<const record::Suspect> suspects, size_t most_for_each)
    : most_for_each_(most_for_each) {
  for (const record::Suspect& suspect : suspects.first(std::min(suspects.size(), kMostSuspects))) {
    for (const uint32_t series : suspect.series) suspects_by_series_.emplace_back(series, groups_.size());
    groups_.push_back({suspect.kind});
    groups_.back().heap.reserve(most_for_each + 1);
  }
  std::ranges::sort(suspects_by_series_);
}

std::optional<uint32_t> TargetSample::suspect_of(uint32_t series) const {
  const auto found = std::ranges::lower_bound(suspects_by_series_, std::pair(series, 0U));
  return found != suspects_by_series_.end() && found->first == series ? std::optional(found->second) : std::nullopt;
}

// Priority sampling: the weight over a random share. Weights need the largest tensors, of each copy alike.
void TargetSample::add(uint32_t series, const hook::LiveObject& object) {
  const uint32_t suspect = suspect_of(series).value_or(0);
  Group& group = groups_[suspect];
  const Target target{suspect,
                      series,
                      ~object.address,
                      object.length,
                      object.is_mapping,
                      object.born,
                      static_cast<double>(object.count),
                      static_cast<double>(object.bytes)};
  const double share = static_cast<double>((mix(1, mix(0, object.address)) >> 11) + 1) * 0x1p-53;
  group.count += target.count;
  group.bytes += target.bytes;
  group.heap.push_back({(target.bytes + 1) / (group.kind == kWeights ? 1 : share), target});
  std::ranges::push_heap(group.heap, std::greater{}, &Candidate::priority);
  if (group.heap.size() <= most_for_each_) return;
  std::ranges::pop_heap(group.heap, std::greater{}, &Candidate::priority);
  group.threshold = std::max(group.threshold, group.heap.back().priority);
  group.heap.pop_back();
}

std::vector<Target> TargetSample::finish() {
  std::vector<Target> all;
  for (const Group& group : groups_) {
    std::vector<Target> targets;
    double count = 0;
    double bytes = 0;
    for (const Candidate& candidate : group.heap) {
      Target& target = targets.emplace_back(candidate.target);
      const double weight = group.kind == kWeights ? 1 : std::max(1.0, group.threshold / (target.bytes + 1));
      count += target.count *= weight;
      bytes += target.bytes *= weight;
    }
    if (group.kind == kWeights) targets = copies_among(targets);
    if (group.kind == kModels && targets.size() > 1) number_copies(targets);
    for (Target& target : targets) {
      if (group.kind != kWeights && count > 0) target.count *= group.count / count;
      if (group.kind != kWeights && bytes > 0) target.bytes *= group.bytes / bytes;
      all.push_back(target);
    }
  }
  return all;
}

}  // namespace tenure::holders
