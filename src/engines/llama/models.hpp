// Which contexts were made from which model.
#pragma once

#include <map>

#include "engines/watcher.hpp"

namespace tenure::engines::llama {

class Models final : public LockedSource {
 public:
  void add_model(const void* model, const Object& object, std::string name);
  // False if it was known already.
  bool add_context(const void* context, const void* model);
  void describe(const void* context, const Object& object);
  // Returns a context's model.
  const void* remove(const void* model_or_context);

  void contribute(record::Snapshot& snapshot) override;

 private:
  struct Member {
    StackId stack;
    uint64_t bytes;
    std::string name;
    const void* model;  // null for a model
  };

  std::map<const void*, Member> members_;
};

}  // namespace tenure::engines::llama
