// Drives a mirror with random calls, beside a model of its bytes and of the copies that those calls need.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <list>
#include <random>

#include "unit/buffer/support.hpp"

namespace tenure {

class MirrorModel {
 public:
  using Behind = std::function<Buffer(const Lease&, tenure_space)>;

  MirrorModel(const Scope& scope, unsigned seed, Behind behind)
      : random_(seed),
        behind_(std::move(behind)),
        host_space_(seed % 2 ? TENURE_PINNED : TENURE_HOST),
        streams_{Stream(), Stream(scope, kGpu), Stream(scope, kGpu)},
        bytes_(kBytes, seed % 4 < 2 ? '\0' : kUnknown),
        seen_(scope.allocate(kBytes, {.space = TENURE_PINNED})),
        mirror_(scope.allocate(kBytes, {.space = kGpu,
                                        .zeroed = seed % 4 < 2,
                                        .flags = TENURE_MIRRORED | (seed % 2 ? uint32_t{TENURE_PINNED_MIRROR} : 0),
                                        .stream = streams_[seed % 3].handle()})) {}

  void run(int steps) {
    for (int step = 0; step < steps && !testing::Test::HasFailure(); ++step) {
      SCOPED_TRACE("step " + std::to_string(step));
      const unsigned choice = pick(20);
      if (choice == 0) {
        collect();
      } else if (choice < 7 && !open_.empty()) {
        open_.pop_front();
      } else {
        use_a_range(choice % 5);
      }
      const uint32_t host = !has_host_ ? 0 : TENURE_HAS_HOST_SIDE | (stale_ == kHost ? 0 : TENURE_HOST_IS_CURRENT);
      EXPECT_EQ(mirror_.info().flags & ~0xffU, host | (stale_ == kDevice ? 0 : TENURE_DEVICE_IS_CURRENT));
    }
    synchronize();
  }

 private:
  static constexpr uint64_t kBytes = 64;
  static constexpr char kUnknown = '?';
  enum Where { kDevice, kHost, kNeither };
  // Copies and bytes, to the device and then to the host.
  using Copies = std::array<uint64_t, 4>;
  struct Open {
    Lease lease;
    Where side;
    bool writes;
  };

  unsigned pick(uint64_t count) { return static_cast<unsigned>(random_() % count); }

  static Copies one_copy(Where to, uint64_t bytes) { return to == kDevice ? Copies{1, bytes} : Copies{0, 0, 1, bytes}; }
  static Copies counted() {
#ifdef TENURE_REAL_DRIVER
    const tenure_traffic up = traffic(kGpu, TENURE_TO_DEVICE);
    const tenure_traffic down = traffic(kGpu, TENURE_TO_HOST);
    return {up.copies, up.bytes, down.copies, down.bytes};
#else
    return {test_cuda_copies(TEST_CUDA_TO_DEVICE), test_cuda_copied_bytes(TEST_CUDA_TO_DEVICE),
            test_cuda_copies(TEST_CUDA_TO_HOST), test_cuda_copied_bytes(TEST_CUDA_TO_HOST)};
#endif
  }

  // Makes a call that uses one side, and returns whether that was allowed.
  bool expect(Where side, bool writes, const Copies& needed, const std::function<void()>& call) {
    bool busy = false;
    for (const Open& open : open_) busy |= open.side != side && (open.writes || writes);
    Copies wanted = counted();
    for (size_t at = 0; at < wanted.size() && !busy; ++at) wanted[at] += needed[at];
    EXPECT_EQ(status_of(call), busy ? TENURE_BUSY : TENURE_OK) << tenure_last_error();
    EXPECT_EQ(counted(), wanted);
    if (busy) return false;
    if (stale_ == side) stale_ = kNeither;
    if (writes) stale_ = side == kHost ? kDevice : kHost;
    return true;
  }

  void expect_bytes(uint64_t offset, const std::string& found) const {
    std::string wanted = bytes_.substr(offset, found.size());
    for (size_t at = 0; at < wanted.size(); ++at) wanted[at] = wanted[at] == kUnknown ? found[at] : wanted[at];
    EXPECT_EQ(found, wanted);
  }

  bool leased(Where side) const {
    return std::ranges::any_of(open_, [&](const Open& open) { return open.side == side; });
  }

  // The side that tenure's own writes take.
  Where side_to_write(bool whole) const {
    if (leased(kHost) != leased(kDevice)) return leased(kHost) ? kHost : kDevice;
    return stale_ == kDevice && !whole ? kHost : kDevice;
  }

  void use_a_range(unsigned kind) {
    const bool whole = pick(2);
    const uint64_t offset = whole ? 0 : pick(kBytes / 2);
    const uint64_t bytes = whole ? kBytes : 1 + pick(kBytes / 2 - 1);
    const Buffer range = whole ? Buffer(Object::borrow(mirror_.handle())) : mirror_.view(offset, bytes);
    const Stream& stream = streams_[pick(3)];
    std::string text(bytes, static_cast<char>('a' + pick(26)));
    if (kind > 1) return lease(range, offset, text, stream);
    if (kind == 0) {
      const Where side = has_host_ && stale_ != kHost ? kHost : kDevice;
      const Copies needed = side == kHost ? Copies{} : one_copy(kHost, bytes);
      if (expect(side, false, needed, [&] { range.read(0, text.data(), bytes); })) expect_bytes(offset, text);
      return;
    }
    const Where side = side_to_write(whole);
    const bool fills = pick(2);
    const auto write = [&] {
      fills ? range.fill(static_cast<uint8_t>(text[0]), stream) : range.write(0, text.data(), bytes);
    };
    if (expect(side, true, fills || side == kHost ? Copies{} : one_copy(kDevice, bytes), write)) {
      bytes_.replace(offset, bytes, text);
    }
  }

  void lease(const Buffer& range, uint64_t offset, const std::string& text, const Stream& stream) {
    const Where side = pick(2) ? kHost : kDevice;
    const auto access = static_cast<Access>(pick(3));
    const bool writes = access != Access::kRead;
    const bool refreshes = stale_ == side && !(access == Access::kOverwrite && text.size() == kBytes);
    Lease lease;
    const auto take = [&] { lease = range.lease(side == kHost ? Side::kHost : Side::kDevice, access, stream); };
    if (!expect(side, writes, refreshes ? one_copy(side, kBytes) : Copies{}, take)) return;
    has_host_ |= side == kHost;

    const Buffer memory = behind_(lease, side == kHost ? host_space_ : kGpu);
    if (access != Access::kOverwrite && pick(2)) {
      seen_.copy_from(memory, stream);
      if (stream.handle()) stream.synchronize();
      expect_bytes(offset, contents(seen_).substr(0, text.size()));
    }
    if (access == Access::kOverwrite || (writes && pick(2))) {
      memory.fill(static_cast<uint8_t>(text[0]), stream);
      bytes_.replace(offset, text.size(), text);
    }
    if (!stream.handle() && pick(3) == 0) open_.push_back({std::move(lease), side, writes});
  }

  void synchronize() const {
    streams_[1].synchronize();
    streams_[2].synchronize();
    tenure_drain();
  }

  void collect() {
    synchronize();
    if (!open_.empty()) {
      EXPECT_REFUSED(mirror_.collect(), TENURE_BUSY);
      return;
    }
    EXPECT_EQ(mirror_.collect(), has_host_ ? 2 * kBytes : kBytes);
    mirror_.restore();
    bytes_.assign(kBytes, kUnknown);
    has_host_ = false;
    stale_ = kNeither;
  }

  std::mt19937 random_;
  Behind behind_;
  tenure_space host_space_;
  std::array<Stream, 3> streams_;
  std::string bytes_;
  Buffer seen_;
  Buffer mirror_;
  std::list<Open> open_;
  bool has_host_ = false;
  Where stale_ = kNeither;
};

}  // namespace tenure
