// One bit of each kind for each page of a segment: which have memory, and which were in use lately.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace tenure::pool {

// A page that has been free for this many whole ticks of the sweeper is given back.
inline constexpr int kIdleTicks = 3;

// The pages [first, end).
struct PageRun {
  uint64_t first = 0;
  uint64_t end = 0;

  uint64_t count() const { return end - first; }
  bool empty() const { return first >= end; }
};

class PageMap {
 public:
  struct Word {
    uint64_t committed = 0;
    uint64_t fresh = 0;    // in use since the last tick
    uint64_t evicted = 0;  // given back to make room for other pages
    uint64_t earlier[kIdleTicks] = {};

    uint64_t warm() const {
      uint64_t bits = fresh;
      for (const uint64_t tick : earlier) bits |= tick;
      return bits;
    }
  };

  // Pages from here on have never had memory, and have no bits.
  uint64_t end() const { return words_.size() * 64; }
  void extend(uint64_t pages) {
    if (pages > end()) words_.resize((pages + 63) / 64);
  }

  // Calls `visit(word, mask)` for each word that the run, which is not empty, has bits in.
  template <class Visit>
  void each_word(PageRun run, Visit visit) {
    Word* word = &words_[run.first / 64];
    Word* const last = &words_[(run.end - 1) / 64];
    uint64_t mask = ~uint64_t{0} << run.first % 64;
    for (; word != last; ++word, mask = ~uint64_t{0}) visit(*word, mask);
    visit(*word, mask & (~uint64_t{0} >> (63 - (run.end - 1) % 64)));
  }

  // How many pages of the run are among `select(word)`.
  template <class Select>
  uint64_t count(PageRun run, Select select) {
    uint64_t found = 0;
    each_word(run, [&](const Word& word, uint64_t mask) { found += std::popcount(select(word) & mask); });
    return found;
  }

  // The first unbroken stretch of the run that is among `select(word)`.
  template <class Select>
  PageRun first_run(PageRun run, Select select) const {
    run.end = std::min(run.end, end());
    run.first = first_page(run, select);
    return {run.first, first_page(run, [&](const Word& word) { return ~select(word); })};
  }

  void tick() {
    for (Word& word : words_) {
      std::shift_right(word.earlier, word.earlier + kIdleTicks, 1);
      word.earlier[0] = word.fresh;
      word.fresh = 0;
    }
  }

 private:
  template <class Select>
  uint64_t first_page(PageRun run, Select select) const {
    for (uint64_t page = run.first; page < run.end; page = (page | 63) + 1) {
      const uint64_t bits = select(words_[page / 64]) >> page % 64;
      if (bits) return std::min(run.end, page + static_cast<uint64_t>(std::countr_zero(bits)));
    }
    return run.end;
  }

  std::vector<Word> words_;
};

}  // namespace tenure::pool
