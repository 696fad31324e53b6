// Reads the words of this process's own memory through the kernel, so that nothing can fault, and skips the pages that
// were never written.
#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "base/cpu.hpp"
#include "base/guest_thread.hpp"
#include "base/proc.hpp"
#include "base/system.hpp"

namespace tenure::holders {

// Keep it on the stack, which a scan leaves out: it is full of the program's pointers.
class MemoryReader {
 public:
  explicit MemoryReader(const std::function<bool()>& is_cancelled) : is_cancelled_(is_cancelled) {}
  explicit operator bool() const { return static_cast<bool>(pages_); }

  // Calls `visit` with each word and its address. False if it was cancelled.
  template <class Visit>
  bool for_each_word(uintptr_t begin, uintptr_t end, Visit visit) {
    for (uintptr_t at = begin; at < end;) {
      if ((at < begin_ || at >= end_) && !load(at)) return false;
      const uintptr_t stop = std::min(end, end_);
      for (; has_words_ && at < stop; at += sizeof at) visit(words_[(at - begin_) / sizeof at], at);
      at = stop;
    }
    return true;
  }

 private:
  bool load(uintptr_t address) {
    begin_ = end_ = address & ~(cpu::page_size() - 1);
    has_words_ = pages_.has_contents(begin_);
    const size_t longest = has_words_ ? sizeof words_ : 256 * sizeof words_;
    do {
      end_ += cpu::page_size();
    } while (end_ - begin_ < longest && pages_.has_contents(end_) == has_words_);
    if (has_words_) {
      const size_t length = system::read_memory(begin_, words_.data(), end_ - begin_);
      has_words_ = length > 0;
      end_ = begin_ + std::max<size_t>(length, cpu::page_size());
    }
    give_way();
    return !is_cancelled_();
  }

  const std::function<bool()>& is_cancelled_;
  proc::PageMap pages_;
  uintptr_t begin_ = 0;
  uintptr_t end_ = 0;
  bool has_words_ = false;
  std::array<uintptr_t, 8192> words_;
};

}  // namespace tenure::holders
