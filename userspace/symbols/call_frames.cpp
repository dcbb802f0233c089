#include "symbols/call_frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <bit>
#include <numeric>

#include "perfdata/cursor.h"

namespace weave::symbols {
namespace {

using Place = FrameRule::Place;

// The expressions that compilers and libc write: a register or the CFA, plus a constant, and
// perhaps a load. libdw gives a saved register's address, unless the expression ends as a value.
std::optional<Place> simplify(std::span<const Dwarf_Op> ops, uint8_t target, uint64_t address) {
  Place place = {target, FrameRule::kCfa, target != FrameRule::kCfa, 0};
  // A PLT entry has pushed one more word from its 11th byte on.
  constexpr size_t kPltOps = 9;
  if (ops.size() == kPltOps && ops[0].atom == DW_OP_breg7 && ops[1].atom == DW_OP_breg16)
    return Place{target, 7, false, (address & 15) >= ops[4].atom - unsigned{DW_OP_lit0} ? 16 : 8};
  for (const Dwarf_Op& op : ops) {
    if (op.atom == DW_OP_bregx) {
      place.base = static_cast<uint8_t>(std::min<uint64_t>(op.number, 32));
      place.offset = static_cast<int32_t>(op.number2);
    } else if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31) {
      place.base = static_cast<uint8_t>(op.atom - DW_OP_breg0);
      place.offset = static_cast<int32_t>(op.number);
    } else if (op.atom == DW_OP_regx) {
      place = {target, static_cast<uint8_t>(std::min<uint64_t>(op.number, 32)), false, 0};
    } else if (op.atom == DW_OP_plus_uconst) {
      place.offset = static_cast<int32_t>(static_cast<uint64_t>(place.offset) + op.number);
    } else if (op.atom == DW_OP_stack_value) {
      place.loads = false;
    } else if (op.atom == DW_OP_deref && target == FrameRule::kCfa && &op == &ops.back()) {
      place.loads = true;
    } else if (op.atom != DW_OP_call_frame_cfa) {
      return std::nullopt;
    }
  }
  const bool usable = place.base == FrameRule::kCfa ? target != FrameRule::kCfa : place.base < 32;
  return usable ? std::optional(place) : std::nullopt;
}

FrameRule compile(Dwarf_Frame* frame, uint64_t address, const Architecture& arch) {
  FrameRule rule;
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0) return rule;
  const std::optional<Place> cfa = simplify({ops, count}, FrameRule::kCfa, address);
  if (!cfa) return rule;
  rule.cfa = *cfa;
  bool is_signal = false;
  dwarf_frame_info(frame, nullptr, nullptr, &is_signal);
  rule.kind = is_signal ? FrameRule::Kind::kSignal : FrameRule::Kind::kPlain;

  for (uint8_t number = 0; number <= arch.return_address; ++number) {
    Dwarf_Op space[3];
    if (number == arch.sp || dwarf_frame_register(frame, number, space, &ops, &count) != 0)
      continue;
    // With no operations, null means unchanged, and anything else undefined.
    if (count == 0 && ops != nullptr && number == arch.return_address)
      rule.kind = FrameRule::Kind::kOutermost;
    if (count == 0) continue;
    if (const auto place = simplify({ops, count}, number, address)) rule.saved.push_back(*place);
  }
  return rule;
}

}  // namespace

const Architecture* Architecture::named(std::string_view arch) {
  static constexpr uint8_t kX86[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23};
  static constexpr auto kArm = [] {
    std::array<uint8_t, 32> bits{};
    std::iota(bits.begin(), bits.end(), 0);
    return bits;
  }();
  static constexpr Architecture kAll[] = {{7, 6, 16, 8, kX86, UINT64_MAX},
                                          {31, 29, 30, 32, kArm, (uint64_t{1} << 48) - 1}};
  return arch == "x86_64" ? &kAll[0] : arch == "aarch64" ? &kAll[1] : nullptr;
}

Unwinding::Unwinding(const Architecture& architecture, uint64_t mask, Bytes values, Bytes copy)
    : arch(architecture), stack(copy) {
  const auto value_of = [&](uint8_t bit) {
    const size_t at = 8 * static_cast<size_t>(std::popcount(mask & ((uint64_t{1} << bit) - 1)));
    return (mask >> bit & 1) != 0 && at + 8 <= values.size() ? perfdata::load<uint64_t>(&values[at])
                                                             : 0;
  };
  for (size_t number = 0; number < arch.perf_bit.size(); ++number)
    registers[number] = value_of(arch.perf_bit[number]);
  ip = value_of(arch.perf_ip);
  stack_start = registers[arch.sp];
}

std::optional<uint64_t> Unwinding::read(uint64_t address) const {
  const uint64_t offset = address - stack_start;
  if (offset >= stack.size() || stack.size() - offset < 8) return std::nullopt;
  return perfdata::load<uint64_t>(&stack[offset]);
}

bool Unwinding::step_by_frame_pointer() {
  const uint64_t frame = registers[arch.fp];
  const auto outer = read(frame);
  const auto caller = read(frame + 8);
  if (!outer || !caller || frame < registers[arch.sp]) return false;
  registers[arch.fp] = *outer;
  registers[arch.sp] = frame + 16;
  ip = *caller & arch.address_mask;
  return true;
}

// It takes one word of stack and calls the interpreter. From Python 3.14, and on Arm, that word
// is a frame pointer.
bool Unwinding::step_over_python_trampoline() {
  if (registers[arch.fp] == registers[arch.sp]) return step_by_frame_pointer();
  const auto caller = read(registers[arch.sp] + 8);
  registers[arch.sp] += 16;
  ip = caller.value_or(0);
  return caller.has_value();
}

bool FrameRule::step(Unwinding& state) const {
  const auto evaluate = [&](const Place& place, uint64_t frame) {
    const uint64_t sum = (place.base == kCfa ? frame : state.registers[place.base]) +
                         static_cast<uint64_t>(place.offset);
    return place.loads ? state.read(sum) : std::optional(sum);
  };
  const std::optional<uint64_t> frame = evaluate(cfa, 0);
  if (!frame) return false;
  std::array<uint64_t, 32> values;  // Not cleared: this is the hot path.
  for (size_t i = 0; i < saved.size(); ++i) {
    const std::optional<uint64_t> value = evaluate(saved[i], *frame);
    if (!value && saved[i].target == state.arch.return_address) return false;
    // In an epilogue, a register has been restored already, and its slot lies below the copy.
    values[i] = value.value_or(state.registers[saved[i].target]);
  }
  for (size_t i = 0; i < saved.size(); ++i) state.registers[saved[i].target] = values[i];
  const uint64_t caller = state.registers[state.arch.return_address] & state.arch.address_mask;
  if (caller == state.ip && *frame == state.registers[state.arch.sp]) return false;
  state.registers[state.arch.sp] = *frame;
  state.ip = caller;
  return true;
}

CallFrames::CallFrames(ElfFile binary) : binary_(std::move(binary)) {
  if (Dwarf_CFI* cfi = dwarf_getcfi_elf(binary_->handle())) cfi_.reset(cfi, dwarf_cfi_end);
}

const FrameRule& CallFrames::rule_at(uint64_t address, const Architecture& arch) {
  const auto [entry, is_new] = rules_.try_emplace(address);
  Dwarf_Frame* frame = nullptr;
  if (is_new && cfi_ && dwarf_cfi_addrframe(cfi_.get(), address, &frame) == 0) {
    entry->second = compile(frame, address, arch);
    free(frame);
  }
  return entry->second;
}

}  // namespace weave::symbols
