// Makes a Python function from the signature of a C call.
#pragma once

#include <limits>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "interpreter.hpp"
#include "tenure/tenure.h"

namespace tenure::python {

// Addresses are ints. A plan is a capsule.
template <class T>
T from_python(nb::handle value) {
  if constexpr (std::is_same_v<T, const char*>) {
    return to_text(value);
  } else if constexpr (std::is_same_v<T, tenure_plan*> || std::is_same_v<T, const tenure_plan*>) {
    return static_cast<T>(nb::cast<nb::capsule>(value).data());
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(to_size(value));
  } else {
    const uint64_t number = to_size(value);
    if (number > static_cast<uint64_t>(std::numeric_limits<T>::max())) {
      refuse(TENURE_INVALID_ARGUMENT, nb::str("{} is more than {}").format(number, std::numeric_limits<T>::max()));
    }
    return static_cast<T>(number);
  }
}

// Converts to whichever field it initializes.
struct Field {
  nb::handle value;
  template <class T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    return from_python<T>(value);
  }
};

// A struct becomes a tuple, in the order of the Python class that takes it.
inline nb::object result_of(uint64_t number) { return nb::int_(number); }
inline nb::object result_of(tenure_report* report) {
  return to_python(std::unique_ptr<tenure_report, decltype(&tenure_report_free)>(report, tenure_report_free).get());
}
inline nb::object result_of(tenure_plan* plan) {
  return nb::capsule(plan, [](void* made) noexcept { tenure_plan_free(static_cast<tenure_plan*>(made)); });
}
inline nb::object result_of(const tenure_usage& usage) {
  return nb::make_tuple(usage.live_count, usage.live_bytes, usage.peak_bytes, usage.limit_bytes);
}
inline nb::object result_of(const tenure_lease& lease) {
  return nb::make_tuple(lease.handle, reinterpret_cast<uintptr_t>(lease.address), lease.bytes,
                        tenure_space_name(lease.space));
}
inline nb::object result_of(const tenure_buffer_info& info) {
  return nb::make_tuple(tenure_space_name(info.space), info.flags, info.bytes, info.capacity, info.decoded_bytes,
                        info.encoding);
}
inline nb::object result_of(const tenure_workspace_info& info) {
  return nb::make_tuple(tenure_space_name(info.space), info.cycles, info.capacity_bytes, info.used_bytes,
                        info.spilled_bytes, info.peak_bytes);
}
inline nb::object result_of(const tenure_space_figures& figures) {
  return nb::make_tuple(figures.general_bytes, figures.workspace_bytes, figures.cached_bytes, figures.peak_bytes);
}
inline nb::object result_of(const tenure_traffic& traffic) {
  return nb::make_tuple(traffic.copies, traffic.bytes, traffic.nanoseconds, traffic.bytes_per_second);
}
inline nb::object result_of(const tenure_plan_need& need) {
  return nb::make_tuple(need.fit, need.attempted ? tenure_status_name(need.status) : nullptr,
                        tenure_space_name(need.space), need.first_slot, need.optimal != 0, need.chunk_count,
                        need.required_bytes, need.lower_bound_bytes, need.reused_bytes, need.refused_bytes);
}
inline nb::object result_of(const tenure_plan_place& place) {
  return nb::make_tuple(place.first_slot, place.chunk, place.offset, place.buffer);
}

// Returns what `function` writes through its last argument.
template <class... Parameters, class... Arguments>
nb::object ask(Gil gil, tenure_status (*function)(Parameters...), Arguments... arguments) {
  std::remove_pointer_t<std::tuple_element_t<sizeof...(Arguments), std::tuple<Parameters...>>> result{};
  if constexpr (requires { result.size; }) result.size = sizeof result;
  checked(gil, [&] { return function(arguments..., &result); });
  return result_of(result);
}

template <auto>
using Argument = nb::handle;

// Defines a function that takes the arguments of the C call, and returns its status.
template <class... Parameters>
void define_command(nb::module_& module, const char* name, tenure_status (*function)(Parameters...),
                    Gil gil = Gil::kRelease) {
  [&]<size_t... Index>(std::index_sequence<Index...>) {
    module.def(
        name,
        [function, gil](Argument<Index>... arguments) {
          const std::tuple<Parameters...> values{from_python<Parameters>(arguments)...};
          return checked(gil, [&] { return std::apply(function, values); });
        },
        (static_cast<void>(Index), nb::arg().none())...);
  }(std::index_sequence_for<Parameters...>());
}

// Defines a function that takes all arguments of the C call but the last, and returns what was written there.
template <class... Parameters>
void define_question(nb::module_& module, const char* name, tenure_status (*function)(Parameters...),
                     Gil gil = Gil::kRelease) {
  [&]<size_t... Index>(std::index_sequence<Index...>) {
    module.def(
        name,
        [function, gil](Argument<Index>... arguments) {
          return ask(gil, function, from_python<std::tuple_element_t<Index, std::tuple<Parameters...>>>(arguments)...);
        },
        (static_cast<void>(Index), nb::arg().none())...);
  }(std::make_index_sequence<sizeof...(Parameters) - 1>());
}

}  // namespace tenure::python
