// Only the instructions that compilers put at the start of a function are known. Any other ends the path.
#include <cstring>
#include <initializer_list>

#include "hook/arguments.hpp"
#include "hook/imports.hpp"

namespace tenure::hook {
namespace {

constexpr int kLength = 4;

class Instruction {
 public:
  explicit Instruction(Code code) : code_(code) { std::memcpy(&word_, code, sizeof word_); }

  bool is(uint32_t mask, uint32_t value) const { return (word_ & mask) == value; }
  unsigned bits(int from, int count) const { return word_ >> from & ((1U << count) - 1); }
  int64_t signed_bits(int from, int count) const {
    return static_cast<int32_t>(word_ << (32 - from - count)) >> (32 - count);
  }
  Code target(int from, int count) const { return code_ + signed_bits(from, count) * kLength; }

  // The registers, by the usual names of their fields.
  unsigned d() const { return bits(0, 5); }
  unsigned n() const { return bits(5, 5); }
  unsigned a() const { return bits(10, 5); }
  unsigned m() const { return bits(16, 5); }

 private:
  Code code_;
  uint32_t word_ = 0;
};

// A stub for a call to an import: adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; br x17. Null for other code.
const void* slot_of_stub(Code code) {
  const Instruction page(code);
  if (!page.is(0x9f00001f, 0x90000010)) return nullptr;
  const Instruction load(code + kLength);
  if (!load.is(0xffc003ff, 0xf9400211)) return nullptr;
  const int64_t pages = page.signed_bits(5, 19) * 4 + page.bits(29, 2);
  return code - reinterpret_cast<uintptr_t>(code) % 4096 + pages * 4096 + size_t{load.bits(10, 12)} * 8;
}

}  // namespace

Step step(Code code, Argument argument) {
  constexpr unsigned kNone = 32;
  const unsigned wanted = argument == Argument::kFirst ? 0 : 1;
  const Instruction it(code);
  const auto with = [&](std::initializer_list<unsigned> read, std::initializer_list<unsigned> written,
                        Code branch = nullptr) -> Step {
    for (const unsigned one : read) {
      if (one == wanted) return {true};
    }
    for (const unsigned one : written) {
      if (one == wanted) return {};
    }
    return {.next = code + kLength, .branch = branch};
  };

  if (const void* slot = slot_of_stub(code)) return {.next = static_cast<Code>(own_function_behind(slot))};
  if (it.is(0x7c000000, 0x14000000)) return {.next = it.target(0, 26)};                           // b, bl
  if (it.is(0xff000010, 0x54000000)) return with({}, {}, it.target(5, 19));                       // b.cond
  if (it.is(0x7e000000, 0x34000000)) return with({it.d()}, {}, it.target(5, 19));                 // cbz, cbnz
  if (it.is(0x7e000000, 0x36000000)) return with({it.d()}, {}, it.target(5, 14));                 // tbz, tbnz
  if (it.is(0xfffff01f, 0xd503201f)) return with({}, {});                                         // nop, bti, paciasp
  if (it.is(0xfff00000, 0xd5300000)) return with({}, {it.d()});                                   // mrs
  if (it.is(0x1f000000, 0x10000000) || it.is(0x1f800000, 0x12800000)) return with({}, {it.d()});  // adrp, mov constant
  if (it.is(0x1c000000, 0x10000000)) return with({it.n()}, {it.d()});  // arithmetic with a constant
  if (it.is(0x1e000000, 0x0a000000) || it.is(0x1fe00000, 0x1a800000) || it.is(0x1f000000, 0x1b000000))
    return with({it.n(), it.m()}, {it.d()});  // with two registers; csel; mul
  if (it.is(0xffbffc00, 0x9e270000) || it.is(0xfffffc00, 0x9e670000)) return with({it.n()}, {});  // fmov from one
  if (it.is(0x9ff80400, 0x0f000400) || it.is(0xff3ffc00, 0x1e204000)) return with({}, {});        // movi, fmov

  const bool is_pair = it.is(0x3a000000, 0x28000000);
  if (!is_pair && !it.is(0x3b000000, 0x39000000) && !it.is(0x3b200000, 0x38000000) && !it.is(0x3b200c00, 0x38200800))
    return {};
  const unsigned index = it.is(0x3b200c00, 0x38200800) ? it.m() : kNone;
  if (it.bits(26, 1)) return with({it.n(), index}, {});  // it moves vectors
  const unsigned second = is_pair ? it.a() : kNone;
  const bool loads = it.bits(22, is_pair ? 1 : 2) != 0;
  return loads ? with({it.n(), index}, {it.d(), second}) : with({it.n(), index, it.d(), second}, {});
}

}  // namespace tenure::hook
