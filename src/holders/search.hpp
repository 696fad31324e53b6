// What a runtime gets for one walk of its heap, and what it leaves.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>

#include "holders/graph.hpp"
#include "holders/native_heap.hpp"

namespace tenure::holders {

struct Search {
  std::unique_ptr<NativeHeap> heap;
  std::vector<std::string> own;
  bool wants_keys = false;
  const void* subject = nullptr;  // an object that counts as an owner, in the runtime's terms
  std::atomic<bool> is_cancelled = false;

  Graph graph;          // with its routes chosen and named
  std::string failure;  // for the user
  std::string why_no_collection;
  Duration longest_pause{};
  Duration total_pause{};
  std::atomic<bool> has_entered = false;  // it no longer waits for the runtime to let it in
  std::atomic<bool> has_ended = false;

  void note_pause(Duration pause) {
    longest_pause = std::max(longest_pause, pause);
    total_pause += pause;
  }

  // For a class's full name. One without a package is the user's too.
  Anchor anchor_for(std::string_view type) const {
    const auto is_in = [&](const std::string& home) {
      return type.starts_with(home) && type.substr(home.size()).starts_with('.');
    };
    const bool is_own = type.find('.') == std::string_view::npos || std::ranges::any_of(own, is_in);
    return is_own ? Anchor::kOwnGlobal : Anchor::kLibraryGlobal;
  }
};

// A key is shown only if the user asks, and only this much of it.
inline constexpr size_t kLongestKey = 32;

// Whether a wrapper's flag of that name says that its address is stale.
inline bool means_closed(std::string_view field) {
  constexpr std::string_view kNames[] = {"closed",        "isClosed", "disposed", "isDisposed",
                                         "disposedValue", "released", "freed"};
  return std::ranges::count(kNames, field.substr(field.starts_with('_'))) > 0;
}

}  // namespace tenure::holders
