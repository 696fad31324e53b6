// Only the instructions that compilers put at the start of a function are known. Any other ends the path.
#include <cstdint>
#include <cstring>
#include <optional>

#include "hook/arguments.hpp"
#include "hook/imports.hpp"

namespace tenure::hook {
namespace {

// What an instruction does with an operand that is a general register.
enum class Role : uint8_t { kNone, kReads, kMayWrite };
using enum Role;

// An instruction with a ModRM byte.
struct Form {
  Role reg;
  Role rm;
  int immediate_bytes = 0;
};

struct Prefixes {
  bool is_16_bit = false;
  bool is_two_byte_opcode = false;
  uint8_t rex = 0;  // also from a VEX prefix

  unsigned high_bit(int which) const { return (rex >> which & 1) << 3; }
  int word_bytes() const { return is_16_bit && !high_bit(3) ? 2 : 4; }
};

template <class Number>
Number take(Code& code) {
  Number number;
  std::memcpy(&number, code, sizeof number);
  code += sizeof number;
  return number;
}

template <class Offset>
Code take_target(Code& code) {
  const auto offset = take<Offset>(code);
  return code + offset;
}

// Nothing for the opcode maps that are not known.
std::optional<Prefixes> take_prefixes(Code& code) {
  Prefixes prefixes;
  for (; *code == 0x66 || *code == 0xf2 || *code == 0xf3 || *code == 0x2e || *code == 0x3e || *code == 0x64; ++code)
    prefixes.is_16_bit |= *code == 0x66;
  if (*code == 0xc4 || *code == 0xc5) {
    const bool is_long = *code == 0xc4;
    if (is_long && (code[1] & 31) != 1) return std::nullopt;
    prefixes.rex = (~code[1] >> 5) & (is_long ? 7 : 4);
    prefixes.is_two_byte_opcode = true;
    code += is_long ? 3 : 2;
    return prefixes;
  }
  if (*code >> 4 == 4) prefixes.rex = *code++;
  prefixes.is_two_byte_opcode = *code == 0x0f;
  if (prefixes.is_two_byte_opcode) ++code;
  return prefixes;
}

// Byte registers never count as read: their numbers mean others, and no object fits in one.
std::optional<Form> one_byte_form(uint8_t opcode, Code modrm, int word_bytes) {
  // Not read before the opcode is known to have one, since the code may end there.
  const auto extension = [&] { return *modrm >> 3 & 7; };
  const bool is_arithmetic = opcode < 0x40 && opcode % 8 < 4;
  if (is_arithmetic) return opcode % 2 ? Form{kReads, kReads} : Form{kMayWrite, kMayWrite};
  // `or $-1` and `and $0` only set a register.
  const auto with_constant = [&] { return extension() == 1 || extension() == 4 ? kMayWrite : kReads; };
  // clang-format off
  switch (opcode) {
    case 0x63: case 0x8b: case 0x8d: return Form{kMayWrite, kReads};                       // movslq, load, lea
    case 0x69: return Form{kMayWrite, kReads, word_bytes};                                 // imul
    case 0x6b: return Form{kMayWrite, kReads, 1};
    case 0x80: case 0xc6: return Form{kNone, kMayWrite, 1};
    case 0x81: return Form{kNone, with_constant(), word_bytes};
    case 0x83: return Form{kNone, with_constant(), 1};
    case 0x84: return Form{kNone, kNone};                                                  // test
    case 0x85: return Form{kReads, kReads};
    case 0x88: case 0x8a: return Form{kMayWrite, kMayWrite};
    case 0x89: return Form{kReads, kMayWrite};                                             // store
    case 0xc1: return Form{kNone, kReads, 1};                                              // shifts
    case 0xd1: case 0xd3: return Form{kNone, kReads};
    case 0xc7: return Form{kNone, kMayWrite, word_bytes};
    case 0xf6: return extension() == 0 ? std::optional(Form{kNone, kNone, 1}) : std::nullopt;  // test
    case 0xff: return extension() == 6 ? std::optional(Form{kNone, kNone}) : std::nullopt;   // push
    default: return std::nullopt;
  }
  // clang-format on
}

std::optional<Form> two_byte_form(uint8_t opcode) {
  if (opcode >> 4 == 4) return Form{kMayWrite, kReads};  // cmov
  if (opcode >> 4 == 9) return Form{kNone, kMayWrite};   // set
  if (opcode > 0x50 && opcode < 0x70 && opcode != 0x6e) return Form{kNone, kNone};
  // clang-format off
  switch (opcode) {
    case 0x10: case 0x11: case 0x12: case 0x13: case 0x14: case 0x16: case 0x17: case 0x28: case 0x29: case 0x2e:
    case 0x2f: case 0x7f: case 0xd6: case 0xef: return Form{kNone, kNone};                 // on vectors alone
    case 0x2a: case 0x6e: return Form{kNone, kReads};                                      // into a vector
    case 0xaf: return Form{kReads, kReads};                                                // imul
    case 0x7e: return Form{kNone, kMayWrite};
    case 0xb6: case 0xb7: case 0xbe: case 0xbf: return Form{kMayWrite, kNone};             // movzx, movsx
    default: return std::nullopt;
  }
  // clang-format on
}

// A ModRM byte, and the address after it.
struct Operands {
  unsigned reg;
  std::optional<unsigned> rm;  // unless it is memory
  std::optional<unsigned> base;
  std::optional<unsigned> index;
};

Operands take_operands(Code& code, const Prefixes& prefixes) {
  const uint8_t modrm = *code++;
  const unsigned mode = modrm >> 6;
  unsigned low = modrm & 7;
  Operands operands{(modrm >> 3 & 7) | prefixes.high_bit(2)};
  if (mode == 3) {
    operands.rm = low | prefixes.high_bit(0);
    return operands;
  }
  if (low == 4) {
    operands.index = (*code >> 3 & 7) | prefixes.high_bit(1);
    low = *code++ & 7;
  }
  const bool has_base = mode != 0 || low != 5;
  if (has_base) operands.base = low | prefixes.high_bit(0);
  code += mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0;
  return operands;
}

Step step_with_operands(Code code, uint8_t opcode, const Prefixes& prefixes, unsigned wanted) {
  const bool is_padding = prefixes.is_two_byte_opcode && (opcode == 0x1e || opcode == 0x1f);
  if (is_padding) {
    take_operands(code, prefixes);
    return {.next = code};
  }
  const std::optional<Form> form =
      prefixes.is_two_byte_opcode ? two_byte_form(opcode) : one_byte_form(opcode, code, prefixes.word_bytes());
  if (!form) return {};
  const Operands operands = take_operands(code, prefixes);
  const Role as_reg = operands.reg == wanted ? form->reg : kNone;
  const Role as_rm = operands.rm == wanted ? form->rm : kNone;
  // As in `xor %edi, %edi`. Only `test` and `movslq` surely read a register that they name twice.
  if (as_reg != kNone && as_rm != kNone && opcode != 0x85 && opcode != 0x63) return {};
  if (as_reg == kReads || as_rm == kReads || operands.base == wanted || operands.index == wanted) return {true};
  return {.next = as_reg == kMayWrite || as_rm == kMayWrite ? nullptr : code + form->immediate_bytes};
}

Step step_for_register(Code code, unsigned wanted) {
  const std::optional<Prefixes> prefixes = take_prefixes(code);
  if (!prefixes) return {};
  const uint8_t opcode = *code++;
  if (prefixes->is_two_byte_opcode) {
    if (opcode == 0x77) return {.next = code};  // vzeroupper
    if (opcode >> 4 != 8) return step_with_operands(code, opcode, *prefixes, wanted);
    const Code target = take_target<int32_t>(code);
    return {.next = code, .branch = target};
  }
  if (opcode >> 4 == 7) {
    const Code target = take_target<int8_t>(code);
    return {.next = code, .branch = target};
  }
  const bool names_it = ((opcode & 7) | prefixes->high_bit(0)) == wanted;
  // Any register may be pushed just to align the stack.
  if (opcode >> 3 == 0x50 >> 3 || (opcode == 0x90 && !names_it)) return {.next = code};
  if (opcode >> 3 == 0x58 >> 3) return {.next = names_it ? nullptr : code};  // pop
  if (opcode >> 3 == 0xb8 >> 3)                                              // load a constant
    return {.next = names_it ? nullptr : code + (prefixes->high_bit(3) ? 8 : prefixes->word_bytes())};
  if (opcode == 0x98) return {.next = code};                                          // cltq
  if (opcode == 0x6a || opcode == 0xa8 || opcode == 0x3c) return {.next = code + 1};  // push, test or compare a byte
  if (opcode == 0xeb) return {.next = take_target<int8_t>(code)};
  if (opcode == 0xe8 || opcode == 0xe9) return {.next = take_target<int32_t>(code)};
  const bool goes_through_slot = opcode == 0xff && (*code == 0x15 || *code == 0x25);
  if (goes_through_slot) return {.next = static_cast<Code>(own_function_behind(take_target<int32_t>(++code)))};
  return step_with_operands(code, opcode, *prefixes, wanted);
}

}  // namespace

Step step(Code code, Argument argument) {
  constexpr unsigned kRdi = 7, kRsi = 6;
  return step_for_register(code, argument == Argument::kFirst ? kRdi : kRsi);
}

}  // namespace tenure::hook
