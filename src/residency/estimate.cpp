#include "residency/estimate.hpp"

#include <algorithm>

namespace tenure::residency {
namespace {

constexpr int64_t kLeastMeasured = 256 << 10;
constexpr int64_t kLeastProved = 4 << 20;

// Far less than was thought means memory that the gauge does not see, such as a heap that was resident before.
bool is_measurable(int64_t bytes, int64_t size) { return bytes >= std::max(kLeastMeasured, size / 64); }

int64_t settle(int64_t known, int64_t sample) { return std::max(sample, (known + sample) / 2); }

}  // namespace

int64_t Estimate::note_load(const Growth& growth) {
  if (growth.overlapped) {
    if (!is_measured()) size_ = std::max(size_, growth.resident);
    return 0;
  }
  // What is only mapped becomes resident with use. Until an unload has shown how much, any mapping may be the model's.
  const int64_t untouched = std::max(returned_ ? 0 : std::min(guess_, growth.mapped), growth.mapped_files);
  const int64_t sample = std::max({growth.resident, untouched, returned_});
  if (!is_measurable(sample, size_)) return 0;
  const int64_t second_opinion =
      is_measured() ? std::max(last_.resident, returned_) : guess_ - std::max<int64_t>(growth.mapped_files, 0);
  const int64_t owed = std::min(growth.resident - growth.managed, second_opinion);
  least_ = is_measured() ? std::min(growth.resident, last_.resident) : growth.resident;
  size_ = is_measured() ? settle(size_, sample) : sample;
  // Sampling may miss a peak altogether, so a lower one counts for even less.
  peak_ = is_measured() ? std::max(growth.peak, peak_ - peak_ / 64) : growth.peak;
  last_ = growth;
  ++loads_;
  return owed >= kLeastProved ? owed : 0;
}

void Estimate::note_unload(int64_t returned) {
  if (!is_measurable(std::max(returned, last_.mapped_files), is_measured() ? guess_ : size_)) return;
  if (loads_ == 1 && !returned_) {
    const int64_t set_up = std::max<int64_t>(last_.resident - last_.managed - returned, 0);
    last_.resident -= set_up;
    least_ -= set_up;
    peak_ -= set_up;
    size_ = std::max(last_.resident, last_.mapped_files);
  }
  // A collection frees other garbage too, so much more than was thought counts only if the last unload agrees.
  returned_ = std::clamp<int64_t>(returned, 1, std::max({size_ + size_ / 2, seen_returned_, int64_t{1}}));
  seen_returned_ = returned;
  size_ = std::max(size_, returned_);
}

}  // namespace tenure::residency
