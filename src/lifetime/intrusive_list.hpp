#pragma once

namespace tenure::lifetime {

template <class T>
struct Links {
  T* next = nullptr;
  T* previous = nullptr;  // of the first item: the last one
};

// A list through the items' own links, so that no change to it can fail. The oldest item is first.
template <class T, Links<T> T::* kLinks>
class IntrusiveList {
 public:
  struct Iterator {
    T* item;
    T& operator*() const { return *item; }
    void operator++() { item = next(*item); }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {first_}; }
  Iterator end() const { return {nullptr}; }

  bool empty() const { return !first_; }
  T* first() const { return first_; }
  static T* next(const T& item) { return (item.*kLinks).next; }

  void append(T& item) {
    if (first_) {
      T*& last = (first_->*kLinks).previous;
      item.*kLinks = {nullptr, last};
      (last->*kLinks).next = &item;
      last = &item;
    } else {
      item.*kLinks = {nullptr, &item};
      first_ = &item;
    }
  }

  void remove(T& item) {
    const auto [after, before] = item.*kLinks;
    ((after ? after : first_)->*kLinks).previous = before;
    (&item == first_ ? first_ : (before->*kLinks).next) = after;
  }

 private:
  T* first_ = nullptr;
};

}  // namespace tenure::lifetime
