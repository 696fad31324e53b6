// What transformers allocates for a model in a Hugging Face folder: its weights, and the cache that generation fills.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/safetensors.hpp"

namespace tenure::model {

// For each sequence, in elements.
struct CachedLayer {
  uint64_t per_token = 0;
  uint64_t window = 0;            // the most tokens that it keeps; 0 for no bound
  uint64_t per_source_token = 0;  // a decoder's view of its encoder's output
  uint64_t history = 0;           // of a convolution
  uint64_t state = 0;             // of a scan
  bool float_state = false;       // kept as float32, whatever the model's type
};

struct HuggingFaceModel {
  std::string architecture;
  const ElementType* type = nullptr;  // that it is loaded as
  bool quantised = false;
  std::map<std::string, uint64_t> bytes_by_type;
  uint64_t weight_bytes = 0;
  uint64_t convertible_elements = 0;
  uint64_t missing_bytes = 0;
  uint64_t trained_context = 0;     // 0 if the configuration does not say
  uint64_t source_tokens = 0;       // an encoder's output, where its length is fixed
  uint64_t expanded_per_token = 0;  // all layers' elements, for an engine that expands latent attention

  // Empty for a model that does not generate. Absent if it is not known; then `why_unknown` gives the reason.
  std::optional<std::vector<CachedLayer>> cache;
  std::string why_unknown;
};

// A folder, its config.json, its index, or a safetensors file.
bool looks_like_hugging_face(const std::string& path);

// With no `type`, in the one that the configuration names. Throws InputError.
HuggingFaceModel read_hugging_face(const std::string& path, const ElementType* type);

// When each of `batch` sequences holds `context` tokens. It stops at 2^60.
uint64_t cache_bytes(const HuggingFaceModel& model, uint64_t context, uint64_t batch, uint64_t element_bits);

}  // namespace tenure::model
