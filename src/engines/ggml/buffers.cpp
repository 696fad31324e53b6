#include "engines/ggml/buffers.hpp"

#include "base/text.hpp"
#include "engines/vulkan/devices.hpp"

namespace tenure::engines::ggml {

std::string describe(const Sizes::key_type& place) {
  return strf("{} on {}", name_of(place.second), place.first == "host" ? "the host" : place.first);
}

// The names are such as "CUDA0", "ROCm1", "CUDA_Host", "CUDA0_Split" and "CPU_REPACK".
std::string space_of(Library library, void* buffer_type) {
  const char* text = library.ask<const char*>("ggml_backend_buft_name", buffer_type);
  const std::string_view name = text ? text : "";
  if (name.ends_with("_Host")) return "pinned";
  if (name.starts_with("CPU") || name.starts_with("AMX")) return "host";
  const size_t number = name.find_first_of("0123456789");
  if (number == std::string_view::npos || name.find_first_not_of("0123456789", number) != std::string_view::npos)
    return library.ask<bool>("ggml_backend_buft_is_host", buffer_type) ? "host" : "";
  // ggml numbers only the Vulkan devices that it uses.
  if (void* device =
          name.starts_with("Vulkan") ? library.ask<void*>("ggml_backend_buft_get_device", buffer_type) : nullptr) {
    const char* description = library.ask<const char*>("ggml_backend_dev_description", device);
    std::string space = source<vulkan::Devices>().space_named(description ? description : "");
    if (!space.empty()) return space;
  }
  return strf("{}:{}", lower_case(name.substr(0, number)), name.substr(number));
}

}  // namespace tenure::engines::ggml
