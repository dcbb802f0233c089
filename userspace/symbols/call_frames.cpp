#include "symbols/call_frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "perfdata/cursor.h"

namespace weave::symbols {
namespace {

using Assignment = FrameRule::Assignment;

constexpr size_t kWord = sizeof(uint64_t);

// Any number that we do not track becomes kMaxRegisters, which simplify() then refuses.
uint8_t register_number(uint64_t dwarf_number) {
  return static_cast<uint8_t>(std::min<uint64_t>(dwarf_number, kMaxRegisters));
}

// For x86's PLT, the linker writes one expression that covers all the 16-byte entries. It says that
// the CFA is rsp + 8, or rsp + 16 once an entry has run its push instruction.
std::optional<Assignment> simplify_plt(std::span<const Dwarf_Op> ops, uint8_t target,
                                       uint64_t address) {
  constexpr size_t kOps = 9;
  constexpr uint64_t kEntryBytes = 16;
  constexpr uint8_t kRsp = 7;
  if (ops.size() != kOps || ops[0].atom != DW_OP_breg7 || ops[1].atom != DW_OP_breg16)
    return std::nullopt;
  const bool has_pushed = address % kEntryBytes >= ops[4].atom - unsigned{DW_OP_lit0};
  return Assignment{.target = target, .base = kRsp, .loads = false, .offset = has_pushed ? 16 : 8};
}

// Reduces a DWARF expression to an Assignment, or returns nothing if it is not that simple. Those
// that compilers and libc write are a register or the CFA, plus a constant, and perhaps a load. For
// a saved register, the expression gives the address to load from, unless it is marked as a value.
std::optional<Assignment> simplify(std::span<const Dwarf_Op> ops, uint8_t target,
                                   uint64_t address) {
  if (const auto plt = simplify_plt(ops, target, address)) return plt;
  const bool is_cfa = target == FrameRule::kCfa;
  Assignment result = {.target = target, .base = FrameRule::kCfa, .loads = !is_cfa};
  for (const Dwarf_Op& op : ops) {
    if (op.atom == DW_OP_bregx) {
      result.base = register_number(op.number);
      result.offset = static_cast<int32_t>(op.number2);
    } else if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31) {
      result.base = register_number(op.atom - DW_OP_breg0);
      result.offset = static_cast<int32_t>(op.number);
    } else if (op.atom == DW_OP_regx) {
      result = {.target = target, .base = register_number(op.number), .loads = false};
    } else if (op.atom == DW_OP_plus_uconst) {
      result.offset = static_cast<int32_t>(static_cast<uint64_t>(result.offset) + op.number);
    } else if (op.atom == DW_OP_stack_value) {
      result.loads = false;
    } else if (op.atom == DW_OP_deref && is_cfa && &op == &ops.back()) {
      result.loads = true;
    } else if (op.atom != DW_OP_call_frame_cfa) {
      return std::nullopt;
    }
  }
  const bool usable = result.base == FrameRule::kCfa ? !is_cfa : result.base < kMaxRegisters;
  return usable ? std::optional(result) : std::nullopt;
}

FrameRule make_rule(Dwarf_Frame* frame, uint64_t address, const Architecture& arch) {
  FrameRule rule;
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0) return rule;
  const std::optional<Assignment> cfa = simplify({ops, count}, FrameRule::kCfa, address);
  if (!cfa) return rule;
  rule.cfa = *cfa;
  bool is_signal = false;
  dwarf_frame_info(frame, nullptr, nullptr, &is_signal);
  rule.kind = is_signal ? FrameRule::Kind::kSignal : FrameRule::Kind::kPlain;

  for (uint8_t number = 0; number <= arch.return_address; ++number) {
    Dwarf_Op space[3];
    if (number == arch.sp || dwarf_frame_register(frame, number, space, &ops, &count) != 0)
      continue;
    // If there are no operations, a null `ops` means that the register is unchanged, and any other
    // that it is undefined. An undefined return address marks the outermost frame.
    if (count == 0 && ops != nullptr && number == arch.return_address)
      rule.kind = FrameRule::Kind::kOutermost;
    if (count == 0) continue;
    if (const auto assignment = simplify({ops, count}, number, address))
      rule.saved.push_back(*assignment);
  }
  return rule;
}

}  // namespace

const Architecture* Architecture::named(std::string_view arch) {
  static constexpr uint8_t kX86Bits[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23};
  static constexpr Architecture kX86 = {.sp = 7,
                                        .fp = 6,
                                        .return_address = 16,
                                        .perf_ip = 8,
                                        .perf_bit = kX86Bits,
                                        .address_mask = UINT64_MAX};
  // On Arm, DWARF and perf agree.
  static constexpr auto kArmBits = [] {
    std::array<uint8_t, kMaxRegisters> bits{};
    std::iota(bits.begin(), bits.end(), 0);
    return bits;
  }();
  static constexpr Architecture kArm = {.sp = 31,
                                        .fp = 29,
                                        .return_address = 30,
                                        .perf_ip = 32,
                                        .perf_bit = kArmBits,
                                        .address_mask = (uint64_t{1} << 48) - 1};
  if (arch == "x86_64") return &kX86;
  if (arch == "aarch64") return &kArm;
  return nullptr;
}

UnwindState::UnwindState(const Architecture& architecture, uint64_t mask, Bytes values,
                         Bytes stack_copy)
    : arch(architecture), stack(stack_copy) {
  const auto value_of = [&](uint8_t bit) -> uint64_t {
    const auto index = static_cast<size_t>(std::popcount(mask & ((uint64_t{1} << bit) - 1)));
    if ((mask >> bit & 1) == 0 || (index + 1) * kWord > values.size()) return 0;
    return perfdata::load<uint64_t>(&values[index * kWord]);
  };
  for (size_t number = 0; number < arch.perf_bit.size(); ++number)
    registers[number] = value_of(arch.perf_bit[number]);
  ip = value_of(arch.perf_ip);
  stack_start = registers[arch.sp];
}

std::optional<uint64_t> UnwindState::read(uint64_t address) const {
  const uint64_t offset = address - stack_start;
  if (offset >= stack.size() || stack.size() - offset < kWord) return std::nullopt;
  return perfdata::load<uint64_t>(&stack[offset]);
}

bool UnwindState::step_by_frame_pointer() {
  const uint64_t frame = registers[arch.fp];
  const auto caller_frame = read(frame);
  const auto caller = read(frame + kWord);
  if (!caller_frame || !caller || frame < registers[arch.sp]) return false;
  registers[arch.fp] = *caller_frame;
  registers[arch.sp] = frame + 2 * kWord;
  ip = *caller & arch.address_mask;
  return true;
}

// Python's trampoline has no call frame information. It takes one word of stack and calls the
// interpreter. From Python 3.14, and on Arm, that word is a saved frame pointer.
bool UnwindState::step_over_python_trampoline() {
  if (registers[arch.fp] == registers[arch.sp]) return step_by_frame_pointer();
  const auto caller = read(registers[arch.sp] + kWord);
  registers[arch.sp] += 2 * kWord;
  ip = caller.value_or(0);
  return caller.has_value();
}

bool FrameRule::step(UnwindState& state) const {
  const auto evaluate = [&](const Assignment& assignment, uint64_t frame) {
    const uint64_t sum = (assignment.base == kCfa ? frame : state.registers[assignment.base]) +
                         static_cast<uint64_t>(assignment.offset);
    return assignment.loads ? state.read(sum) : std::optional(sum);
  };
  const std::optional<uint64_t> frame = evaluate(cfa, 0);
  if (!frame) return false;
  // Every value is worked out before any register changes. To save time, the array is not cleared.
  std::array<uint64_t, kMaxRegisters> values;
  for (size_t i = 0; i < saved.size(); ++i) {
    const std::optional<uint64_t> value = evaluate(saved[i], *frame);
    if (!value && saved[i].target == state.arch.return_address) return false;
    // In an epilogue, a register has been restored already, and its slot lies below the copy.
    values[i] = value.value_or(state.registers[saved[i].target]);
  }
  for (size_t i = 0; i < saved.size(); ++i) state.registers[saved[i].target] = values[i];
  const uint64_t caller = state.registers[state.arch.return_address] & state.arch.address_mask;
  // A step that gets nowhere would be repeated for ever.
  if (caller == state.ip && *frame == state.registers[state.arch.sp]) return false;
  state.registers[state.arch.sp] = *frame;
  state.ip = caller;
  return true;
}

void CallFrames::EndCfi::operator()(Dwarf_CFI* cfi) const { dwarf_cfi_end(cfi); }

const FrameRule& CallFrames::rule_at(uint64_t elf_address, const Architecture& arch) {
  if (rules_.empty() && binary_) cfi_.reset(dwarf_getcfi_elf(binary_->handle()));
  const auto [entry, is_new] = rules_.try_emplace(elf_address);
  Dwarf_Frame* frame = nullptr;
  if (is_new && cfi_ && dwarf_cfi_addrframe(cfi_.get(), elf_address, &frame) == 0) {
    entry->second = make_rule(frame, elf_address, arch);
    free(frame);
  }
  return entry->second;
}

}  // namespace weave::symbols
