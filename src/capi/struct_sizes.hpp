// What lets the C ABI's structs grow: fields are only ever added at the end.
#pragma once

#include <cstddef>

#include "tenure/buffer.h"
#include "tenure/models.h"
#include "tenure/plan.h"

namespace tenure::capi {

// The size of a struct in the first release that had it, which programs go on passing for good.
template <class T>
inline constexpr size_t kFirstSize = 0;

// A field that was added in the padding after `last` would not change the size, and be read from an old program's junk.
#define TENURE_FIRST_SIZE(type, last, bytes)                                  \
  static_assert(offsetof(type, last) + sizeof(type::last) == (bytes), #type); \
  template <>                                                                 \
  inline constexpr size_t kFirstSize<type> = (bytes)

TENURE_FIRST_SIZE(tenure_frame, reserved, 32);
TENURE_FIRST_SIZE(tenure_entry, file, 104);
TENURE_FIRST_SIZE(tenure_usage, limit_bytes, 40);
TENURE_FIRST_SIZE(tenure_buffer_options, stream, 40);
TENURE_FIRST_SIZE(tenure_adopt_options, engine_pointer, 64);
TENURE_FIRST_SIZE(tenure_lease, bytes, 32);
TENURE_FIRST_SIZE(tenure_buffer_info, encoding, 48);
TENURE_FIRST_SIZE(tenure_lease_options, flags, 32);
TENURE_FIRST_SIZE(tenure_workspace_options, stream, 48);
TENURE_FIRST_SIZE(tenure_workspace_info, peak_bytes, 48);
TENURE_FIRST_SIZE(tenure_space_figures, peak_bytes, 40);
TENURE_FIRST_SIZE(tenure_traffic, bytes_per_second, 40);
TENURE_FIRST_SIZE(tenure_plan_slot, context, 48);
TENURE_FIRST_SIZE(tenure_plan_buffer, upper, 48);
TENURE_FIRST_SIZE(tenure_plan_node, view_offset, 64);
TENURE_FIRST_SIZE(tenure_plan_options, threads, 16);
TENURE_FIRST_SIZE(tenure_plan_need, refused_bytes, 64);
TENURE_FIRST_SIZE(tenure_plan_place, buffer, 32);
TENURE_FIRST_SIZE(tenure_load, error, 1048);
TENURE_FIRST_SIZE(tenure_model, forget, 72);
TENURE_FIRST_SIZE(tenure_model_stats, wait_nanoseconds, 104);

#undef TENURE_FIRST_SIZE

}  // namespace tenure::capi
