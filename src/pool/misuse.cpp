#include "pool/misuse.hpp"

#include <atomic>

#include "backend/error.hpp"
#include "base/standard_error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::pool {
namespace {

using backend::Address;
using backend::Error;
using backend::Fault;
using backend::Space;

constexpr int kMostComplaints = 10;

}  // namespace

void refuse_foreign(Space space, Address address) {
  throw Error(
      Fault::kBadArgument,
      strf("{:#x} is no block of the {} pool: it came from elsewhere, or was freed long ago", address, space.name()));
}

void refuse_freed(Space space, Address address) {
  throw Error(Fault::kAlreadyFreed, strf("{:#x} is already free in the {} pool", address, space.name()));
}

void refuse_interior(Space space, Address address, uint64_t offset) {
  throw Error(Fault::kBadArgument, strf("{:#x} is {} into a block of the {} pool, not its start", address,
                                        format_size(offset), space.name()));
}

void refuse_other_owner(Space space, Address address) {
  throw Error(Fault::kBadArgument,
              strf("{:#x} came from the {} pool by another call, and goes back that way", address, space.name()));
}

void complain(std::string_view message) noexcept {
  static std::atomic<uint64_t> made{0};
  const uint64_t number = ++made;
  if (number > kMostComplaints) return;
  try {
    tell_host(strf("tenure: {}{}\n", message, number == kMostComplaints ? " (further ones are not shown)" : ""));
  } catch (const std::bad_alloc&) {
  }
}

}  // namespace tenure::pool
