// All objects that Python's collector tracks. With the GIL they are read from the collector's own lists, which takes no
// memory and includes those that gc.freeze has set aside.
#pragma once

#include "runtimes/python/objects.hpp"

namespace tenure::runtimes::python {

// While one exists, no other thread runs Python, and nothing is collected. Its thread must be attached.
class Population {
 public:
  // Throws GaveUp.
  explicit Population(Objects& objects);
  Population(const Population&) = delete;
  ~Population();

  // Roughly in the order of their making, or against it, while `visit` returns true.
  template <class Visit>
  bool for_each(bool newest_first, Visit visit) const {
    const size_t count = list_ ? objects_.length_of(list_) : 0;
    for (size_t at = 0; at < count; ++at) {
      if (!visit(field<const Reference*>(list_, objects_.header() + 8)[newest_first ? count - 1 - at : at]))
        return false;
    }
    for (size_t at = 0; at < heads_.size(); ++at) {
      const Link* head = heads_[newest_first ? at : heads_.size() - 1 - at];
      for (const Link* link = head->step(newest_first); link != head; link = link->step(newest_first)) {
        if (!visit(reinterpret_cast<Reference>(link + 1))) return false;
      }
    }
    return true;
  }

  // How many references to a tracked object this adds.
  unsigned own_references() const { return list_ != nullptr; }

 private:
  // It lies just before its object. The low bits are flags.
  struct Link {
    uintptr_t next;
    uintptr_t previous;

    const Link* step(bool back) const {
      return reinterpret_cast<const Link*>((back ? previous : next) & ~uintptr_t{3});
    }
  };

  void find_heads();
  void stop_the_world();

  Objects& objects_;
  std::vector<const Link*> heads_;  // the youngest first
  Reference list_ = nullptr;
};

}  // namespace tenure::runtimes::python
