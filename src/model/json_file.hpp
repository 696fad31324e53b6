// JSON as Hugging Face's files hold it, with the offset of any fault.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "base/units.hpp"

namespace tenure::model {

inline constexpr uint64_t kMaxJsonBytes = 64 * kMiB;

class JsonFile {
 public:
  // The whole file, or `length` bytes from `start`. It must be an object. Throws InputError.
  explicit JsonFile(const std::string& path, uint64_t start = 0, uint64_t length = UINT64_MAX);

  const nlohmann::json& root() const { return root_; }

  // Throws InputError, with the offset of the first place that has this key.
  [[noreturn]] void reject(std::string_view key, std::string_view cause) const;

 private:
  std::string path_;
  uint64_t start_;
  std::string text_;
  nlohmann::json root_;
};

}  // namespace tenure::model
