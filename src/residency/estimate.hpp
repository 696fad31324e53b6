// What a model takes in one memory space, as learned from its loads and unloads. Other threads allocate meanwhile, so
// each figure is noisy: a higher one counts at once, and a lower one only halves the gap.
#pragma once

#include <cstdint>

namespace tenure::residency {

// How one load changed the process.
struct Growth {
  int64_t resident = 0;
  int64_t peak = 0;
  int64_t mapped = 0;
  int64_t mapped_files = 0;
  int64_t managed = 0;
  bool overlapped = false;  // with another model's load or unload
};

class Estimate {
 public:
  Estimate() = default;
  Estimate(int64_t guess, int64_t peak_guess) : guess_(guess), size_(guess), peak_(peak_guess), least_(guess) {}

  int64_t guess() const { return guess_; }
  int64_t size() const { return size_; }
  int64_t peak() const { return peak_ > size_ ? peak_ : size_; }
  // A model is refused as too large only by this, which one wrong figure cannot raise for good.
  int64_t least() const { return least_; }
  bool is_measured() const { return loads_ > 0; }

  // Returns what its unload must give back: no more than two figures agree on, since a first load also sets the engine
  // up. Zero if that is too little to tell from noise.
  int64_t note_load(const Growth& growth);
  // After an unload that passed its check.
  void note_unload(int64_t returned);

 private:
  int64_t guess_ = 0;
  int64_t size_ = 0;
  int64_t peak_ = 0;
  int64_t least_ = 0;
  int64_t returned_ = 0;  // by the last unload, with what the model came to take while in use
  int64_t seen_returned_ = 0;
  Growth last_;
  uint64_t loads_ = 0;
};

}  // namespace tenure::residency
