#include "engines/llama/remedies.hpp"

#include <bit>
#include <ranges>

#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::engines::llama {
namespace {

// llama.cpp pads a cache to a multiple of this.
constexpr uint64_t kCachePadding = 256;

uint64_t scaled(uint64_t number, uint64_t room, uint64_t tried) {
  return static_cast<uint64_t>(static_cast<double>(number) * static_cast<double>(room) / static_cast<double>(tried));
}

// The last layers are offloaded first. Builds differ in whether the output counts as one, so it gets room besides.
std::string fewer_layers(const ggml::Shortage& shortage, uint64_t room) {
  uint64_t bytes = shortage.other_bytes;
  unsigned layers = 0;
  for (const auto& [number, size] : std::views::reverse(shortage.layer_bytes)) {
    bytes += size;
    if (bytes > room) break;
    ++layers;
  }
  return strf("n_gpu_layers={0} (-ngl {0}) would fit{1}.", layers, layers ? ", and leave a quarter for contexts" : "");
}

}  // namespace

std::string remedy_for(const ggml::Shortage& shortage, uint64_t free_bytes, ContextSize size) {
  const uint64_t tried = shortage.bytes();
  if (shortage.bytes_in_space() <= free_bytes || tried == 0)
    return "That should have been enough: one buffer may be above the driver's limit, or the memory was taken "
           "meanwhile.";
  const uint64_t others = shortage.bytes_in_space() - tried;
  // The rest is for what comes next: contexts, then compute buffers, then the backend's own scratch space.
  const uint64_t room = (free_bytes - std::min(free_bytes, others)) / 4 * 3;
  const bool is_on_device = shortage.space != "host" && shortage.space != "pinned";
  if (shortage.role == ggml::Role::kWeights) {
    if (!is_on_device) return "With use_mmap, the system could page the weights in and out.";
    return shortage.layer_bytes.empty() ? "" : fewer_layers(shortage, room);
  }
  if (shortage.role == ggml::Role::kCache && size.tokens) {
    if (const uint64_t tokens = scaled(size.tokens, room, tried) / kCachePadding * kCachePadding)
      return strf("n_ctx={0} (-c {0}) should fit, and leave a quarter for compute buffers.", tokens);
  } else if (shortage.role == ggml::Role::kCompute && size.micro_batch) {
    if (const uint64_t tokens = std::bit_floor(scaled(size.micro_batch, room, tried)))
      return strf("n_ubatch={0} (-ub {0}) should fit.", tokens);
  } else {
    return {};
  }
  return is_on_device ? "No smaller context would fit: offload fewer layers, with n_gpu_layers (-ngl)." : "";
}

}  // namespace tenure::engines::llama
