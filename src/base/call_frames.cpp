#include "base/call_frames.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "base/arithmetic.hpp"
#include "base/cpu.hpp"
#include "base/loader_list.hpp"
#include "base/system.hpp"

namespace tenure {
namespace {

using Base = FrameRule::Base;

// Reads zeros past its end, and is then `overrun`.
class Cursor {
 public:
  Cursor(uintptr_t begin, uintptr_t end) : at_(begin), end_(end) {}

  uintptr_t position() const { return at_; }
  bool at_end() const { return at_ >= end_; }
  bool overrun() const { return at_ > end_; }
  void skip(uint64_t bytes) { at_ = bytes > saturating_sub(end_, at_) ? end_ + 1 : at_ + bytes; }

  template <class Number>
  Number read() {
    Number number{};
    const uintptr_t from = at_;
    skip(sizeof number);
    if (!overrun()) std::memcpy(&number, reinterpret_cast<const void*>(from), sizeof number);
    return number;
  }
  uint8_t byte() { return read<uint8_t>(); }
  uint64_t unsigned_leb() { return leb(false); }
  int64_t signed_leb() { return static_cast<int64_t>(leb(true)); }

  // In one of the DW_EH_PE encodings.
  uintptr_t pointer(uint8_t encoding) {
    const uintptr_t base = (encoding & 0x70) == 0x10 ? at_ : 0;
    switch (encoding & 0x0f) {
      case 0x01:
      case 0x09:
        return base + leb(encoding & 0x08);
      case 0x02:
      case 0x0a:
        return base + static_cast<uintptr_t>(read<int16_t>());
      case 0x03:
        return base + read<uint32_t>();
      case 0x0b:
        return base + static_cast<uintptr_t>(read<int32_t>());
      default:
        return base + read<uint64_t>();
    }
  }

  // The next bytes, after their length.
  Cursor block() {
    const uint64_t length = unsigned_leb();
    const uintptr_t begin = at_;
    skip(length);
    return overrun() ? Cursor(0, 0) : Cursor(begin, at_);
  }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63;) {
      const uint8_t part = byte();
      value |= uint64_t{part & 0x7fU} << shift;
      shift += 7;
      if (!(part & 0x80)) return is_signed && part & 0x40 ? value | ~uint64_t{0} << shift : value;
    }
    return value;
  }

  uintptr_t at_;
  uintptr_t end_;
};

// A program's tables can lie in another segment than its code, and a tool that edits binaries can leave them wrong.
bool can_read(const LoadedModule& module, uintptr_t begin, uint64_t bytes) {
  if (begin >= module.begin && begin <= module.end && bytes <= module.end - begin) return true;
  const auto word_at = [](uintptr_t address) { return reinterpret_cast<const void*>(address & ~uintptr_t{3}); };
  return system::is_readable(word_at(begin)) && system::is_readable(word_at(begin + bytes - 1));
}

// A CIE or an FDE, after its length.
Cursor record_at(const LoadedModule& module, uintptr_t address) {
  const uint32_t length = can_read(module, address, 4) ? Cursor(address, address + 4).read<uint32_t>() : 0;
  return length && can_read(module, address + 4, length) ? Cursor(address + 4, address + 4 + length) : Cursor(0, 0);
}

// The description of the last function that starts at or before `address`. Zero if there is none.
uintptr_t find_description(const LoadedModule& module, uintptr_t address) {
  struct Row {
    int32_t function, description;
  };
  // Every linker writes this form: version 1, with 4-byte numbers.
  constexpr size_t kHeadBytes = 12;
  if (!can_read(module, module.unwind_index, kHeadBytes)) return 0;
  Cursor head(module.unwind_index, module.unwind_index + kHeadBytes);
  if (head.read<uint32_t>() != 0x3b031b01) return 0;
  head.skip(4);
  const std::span rows(reinterpret_cast<const Row*>(module.unwind_index + kHeadBytes), head.read<uint32_t>());
  if (!can_read(module, module.unwind_index, kHeadBytes + rows.size_bytes())) return 0;
  const auto after =
      std::ranges::upper_bound(rows, static_cast<int64_t>(address - module.unwind_index), {}, &Row::function);
  return after == rows.begin() ? 0 : module.unwind_index + static_cast<uintptr_t>((after - 1)->description);
}

// What a CIE says for all its functions.
struct Common {
  uint64_t code_unit = 0;
  int64_t data_unit = 0;
  uint64_t return_register = 0;
  uint8_t pointer_encoding = 0;
  bool has_augmentation = false;
  bool is_signal_frame = false;
  Cursor instructions{0, 0};
};

std::optional<Common> read_common(Cursor record) {
  Common common;
  if (record.read<uint32_t>() != 0) return std::nullopt;
  const uint8_t version = record.byte();
  Cursor letters = record;
  while (record.byte()) {
  }
  common.code_unit = record.unsigned_leb();
  common.data_unit = record.signed_leb();
  common.return_register = version == 1 ? record.byte() : record.unsigned_leb();
  common.has_augmentation = letters.byte() == 'z';
  Cursor data = common.has_augmentation ? record.block() : Cursor(0, 0);
  while (const uint8_t letter = common.has_augmentation ? letters.byte() : 0) {
    if (letter == 'R') common.pointer_encoding = data.byte();
    if (letter == 'P') data.pointer(data.byte());
    if (letter == 'L') data.byte();
    if (letter == 'S') common.is_signal_frame = true;
  }
  common.instructions = record;
  return record.overrun() ? std::nullopt : std::optional(common);
}

Base base_of(uint64_t dwarf_register) {
  if (dwarf_register == cpu::kStackPointerRegister) return Base::kStackPointer;
  return dwarf_register == cpu::kFramePointerRegister ? Base::kFramePointer : Base::kUnknown;
}

// The only expressions that compilers write here begin with a register and an offset.
FrameRule::Place read_place(Cursor& expression) {
  constexpr uint8_t kFirstRegister = 0x70;
  const Base base = base_of(static_cast<uint8_t>(expression.byte() - kFirstRegister));
  return {base, expression.signed_leb()};
}

// Runs the instructions that build a function's table, up to the row for one address.
class RuleMachine {
 public:
  RuleMachine(const Common& common, uintptr_t function, uintptr_t wanted)
      : common_(common), position_(function), wanted_(wanted) {}

  std::optional<FrameRule> run(Cursor own) {
    if (!execute(common_.instructions)) return std::nullopt;
    initial_ = rule_;
    return execute(own) ? std::optional(rule_) : std::nullopt;
  }

 private:
  bool execute(Cursor code) {
    while (!code.at_end() && position_ <= wanted_) {
      if (!step(code)) return false;
    }
    return !code.overrun();
  }

  FrameRule::Place& place_in(FrameRule& rule, uint64_t dwarf_register) {
    if (dwarf_register == common_.return_register) return rule.return_address;
    return dwarf_register == cpu::kFramePointerRegister ? rule.frame_pointer : ignored_;
  }
  bool set(uint64_t dwarf_register, FrameRule::Place place) { return place_in(rule_, dwarf_register) = place, true; }
  bool save(uint64_t dwarf_register, int64_t units) {
    return set(dwarf_register, {Base::kFrameAddress, units * common_.data_unit});
  }
  bool restore(uint64_t dwarf_register) { return set(dwarf_register, place_in(initial_, dwarf_register)); }
  bool advance(uint64_t units) { return position_ += units * common_.code_unit, true; }
  bool define(FrameRule::Place place, bool is_stored = false) {
    rule_.frame_address = place;
    rule_.frame_address_is_stored = is_stored;
    return true;
  }

  // The codes are DWARF's DW_CFA_*.
  bool step(Cursor& code) {
    const uint8_t operation = code.byte();
    const uint8_t operand = operation & 0x3f;
    switch (operation & 0xc0 ? operation & 0xc0 : operation) {
      case 0x40:
        return advance(operand);
      case 0x80:
        return save(operand, static_cast<int64_t>(code.unsigned_leb()));
      case 0xc0:
        return restore(operand);
      case 0x00:
      case 0x2d:  // AARCH64_negate_ra_state; every return address loses its signature anyway
        return true;
      case 0x02:
        return advance(code.byte());
      case 0x03:
        return advance(code.read<uint16_t>());
      case 0x04:
        return advance(code.read<uint32_t>());
      case 0x0a:  // remember_state
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = rule_;
        return true;
      case 0x0b:  // restore_state
        if (depth_ == 0) return false;
        rule_ = remembered_[--depth_];
        return true;
      case 0x0e:  // def_cfa_offset
        return define({rule_.frame_address.base, static_cast<int64_t>(code.unsigned_leb())});
      case 0x13:  // def_cfa_offset_sf
        return define({rule_.frame_address.base, code.signed_leb() * common_.data_unit});
      case 0x0f: {  // def_cfa_expression
        constexpr uint8_t kDereference = 0x06;
        Cursor expression = code.block();
        const FrameRule::Place place = read_place(expression);
        const bool understood = expression.byte() == kDereference && expression.at_end();
        return define(understood ? place : FrameRule::Place{Base::kUnknown}, true);
      }
      case 0x2e:  // GNU_args_size
        return code.unsigned_leb(), true;
      default:
        return step_on_register(operation, code.unsigned_leb(), code);
    }
  }

  bool step_on_register(uint8_t operation, uint64_t dwarf_register, Cursor& code) {
    switch (operation) {
      case 0x05:  // offset_extended
        return save(dwarf_register, static_cast<int64_t>(code.unsigned_leb()));
      case 0x11:  // offset_extended_sf
        return save(dwarf_register, code.signed_leb());
      case 0x06:
        return restore(dwarf_register);
      case 0x07:  // undefined
        return set(dwarf_register, {Base::kUnknown});
      case 0x08:  // same_value
        return set(dwarf_register, {});
      case 0x09:  // in another register
        return code.unsigned_leb(), set(dwarf_register, {Base::kUnknown});
      case 0x0c:  // def_cfa
        return define({base_of(dwarf_register), static_cast<int64_t>(code.unsigned_leb())});
      case 0x12:  // def_cfa_sf
        return define({base_of(dwarf_register), code.signed_leb() * common_.data_unit});
      case 0x0d:  // def_cfa_register
        return define({base_of(dwarf_register), rule_.frame_address.offset});
      case 0x10: {  // expression
        Cursor expression = code.block();
        const FrameRule::Place place = read_place(expression);
        return set(dwarf_register, expression.at_end() ? place : FrameRule::Place{Base::kUnknown});
      }
      default:
        return false;
    }
  }

  const Common& common_;
  uintptr_t position_;
  const uintptr_t wanted_;
  FrameRule rule_;
  FrameRule initial_;
  FrameRule::Place ignored_;
  std::array<FrameRule, 4> remembered_;
  size_t depth_ = 0;
};

}  // namespace

std::optional<FrameRule> frame_rule_at(uintptr_t address) {
  const LoadedModule module = loaded_module_at(reinterpret_cast<const void*>(address));
  const uintptr_t description = module.unwind_index ? find_description(module, address) : 0;
  if (!description) return std::nullopt;
  Cursor record = record_at(module, description);
  const uint32_t back = record.read<uint32_t>();
  const std::optional<Common> common = back ? read_common(record_at(module, description + 4 - back)) : std::nullopt;
  if (!common) return std::nullopt;
  const uintptr_t function = record.pointer(common->pointer_encoding);
  if (address - function >= record.pointer(common->pointer_encoding & 0x0f)) return std::nullopt;
  if (common->is_signal_frame) return FrameRule{.is_signal_frame = true};
  if (common->has_augmentation) record.block();
  return RuleMachine(*common, function, address).run(record);
}

}  // namespace tenure
