// The format is that of the Linux Standard Base ("Exception Frames"), and the instructions are
// those of DWARF 4, section 6.4. The dynamic linker has loaded these sections as part of the
// program, so they are trusted as much as its code is.
#include "adapters/common/frame_rules.h"

#include <dwarf.h>

#include <cstring>
#include <string_view>
#include <vector>

#include "adapters/common/own_maps.h"

namespace {

struct FdeBases {
  void* text;
  void* data;
  void* function;
};

}  // namespace

// libgcc finds the frame description entry (FDE) that covers an address. No header declares this.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const uint8_t* _Unwind_Find_FDE(void* address, void* bases);

namespace weave::adapters {
namespace {

using Cfa = StepRule::Cfa;

// DWARF's numbers for the stack pointer and the frame pointer.
#if defined(__aarch64__)
constexpr uint64_t kSp = 31, kFp = 29;
#else
constexpr uint64_t kSp = 7, kFp = 6;
#endif

struct Input {
  const uint8_t* at;

  template <class T>
  T fixed() {
    T value;
    memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  }

  uint64_t uleb() {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      value |= uint64_t{*at & 0x7fU} << shift % 64;
      if ((*at++ & 0x80) == 0) return value;
    }
  }

  int64_t sleb() {
    const uint8_t* start = at;
    const uint64_t value = uleb();
    const auto bits = static_cast<unsigned>(7 * (at - start));
    const bool is_negative = (at[-1] & 0x40) != 0 && bits < 64;
    return static_cast<int64_t>(is_negative ? value | ~uint64_t{0} << bits : value);
  }

  // Returns the start of a block that is preceded by its length, and moves past it.
  Input block() {
    const uint64_t size = uleb();
    const Input start = *this;
    at += size;
    return start;
  }

  void skip_pointer(uint8_t encoding) {
    const unsigned format = encoding & 0x07U;
    if (format == DW_EH_PE_uleb128) {
      uleb();
    } else {
      at += format == DW_EH_PE_absptr ? sizeof(void*) : size_t{1} << (format - 1);
    }
  }
};

// A common information entry (CIE) has what the FDEs of one object file share.
struct Cie {
  uint64_t code_alignment = 0;
  int64_t data_alignment = 0;
  uint64_t return_address_register = 0;
  uint8_t pointer_encoding = DW_EH_PE_absptr;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  Input instructions{};
  const uint8_t* end = nullptr;
};

Cie parse_cie(Input in) {
  Cie cie;
  const auto length = in.fixed<uint32_t>();
  cie.end = in.at + length;
  in.fixed<uint32_t>();  // id
  const auto version = in.fixed<uint8_t>();
  const std::string_view augmentation = reinterpret_cast<const char*>(in.at);
  in.at += augmentation.size() + 1;
  cie.code_alignment = in.uleb();
  cie.data_alignment = in.sleb();
  cie.return_address_register = version == 1 ? in.fixed<uint8_t>() : in.uleb();
  cie.has_augmentation_data = augmentation.starts_with('z');
  if (cie.has_augmentation_data) {
    Input data = in.block();
    for (const char letter : augmentation) {
      if (letter == 'R') cie.pointer_encoding = data.fixed<uint8_t>();
      if (letter == 'L') data.fixed<uint8_t>();
      if (letter == 'P') data.skip_pointer(data.fixed<uint8_t>());
      if (letter == 'S') cie.is_signal_frame = true;
    }
  }
  cie.instructions = in;
  return cie;
}

// Runs the instructions that describe a function, up to a return address inside it. Of all the
// registers, it follows only the frame pointer and the return address.
class Interpreter {
 public:
  Interpreter(const Cie& cie, uintptr_t function, uintptr_t return_address)
      : cie_(cie), location_(function), return_address_(return_address) {
    run(cie.instructions, cie.end);
    initial_ = row_;
  }

  void run(Input in, const uint8_t* end) {
    while (in.at < end && location_ < return_address_ && is_understood_) step(in);
  }

  StepRule rule() const {
    if (!is_understood_) return {};
    if (row_.is_outermost) return {.cfa = Cfa::kOutermost};
    return row_.rule.return_address_offset != 0 ? row_.rule : StepRule{};
  }

 private:
  struct Row {
    StepRule rule;
    bool is_outermost = false;
  };

  void step(Input& in) {
    // Three instructions have their operand in their low six bits.
    const auto opcode = in.fixed<uint8_t>();
    const uint8_t operand = opcode & 0x3f;
    switch (opcode & 0xc0) {
      case DW_CFA_advance_loc:
        return advance(operand);
      case DW_CFA_offset:
        return save(operand, static_cast<int64_t>(in.uleb()));
      case DW_CFA_restore:
        return restore(operand);
      default:
        if (!step_location(opcode, in) && !step_cfa(opcode, in)) step_register(opcode, in);
    }
  }

  // These two return false if the instruction is not of their kind.
  bool step_location(uint8_t opcode, Input& in) {
    switch (opcode) {
      case DW_CFA_nop:
      case DW_CFA_GNU_window_save:  // On Arm, this says that the return address is signed.
        break;
      case DW_CFA_GNU_args_size:
        in.uleb();
        break;
      case DW_CFA_advance_loc1:
        advance(in.fixed<uint8_t>());
        break;
      case DW_CFA_advance_loc2:
        advance(in.fixed<uint16_t>());
        break;
      case DW_CFA_advance_loc4:
        advance(in.fixed<uint32_t>());
        break;
      case DW_CFA_remember_state:
        remembered_.push_back(row_);
        break;
      case DW_CFA_restore_state:
        if (remembered_.empty()) return false;
        row_ = remembered_.back();
        remembered_.pop_back();
        break;
      default:
        return false;
    }
    return true;
  }

  bool step_cfa(uint8_t opcode, Input& in) {
    switch (opcode) {
      case DW_CFA_def_cfa:
        set_cfa_register(in.uleb());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset:
        row_.rule.cfa_offset = static_cast<int32_t>(in.uleb());
        break;
      case DW_CFA_def_cfa_sf:
        set_cfa_register(in.uleb());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset_sf:
        row_.rule.cfa_offset = static_cast<int32_t>(in.sleb() * cie_.data_alignment);
        break;
      case DW_CFA_def_cfa_register:
        set_cfa_register(in.uleb());
        break;
      case DW_CFA_def_cfa_expression:
        set_cfa_expression(in.block());
        break;
      default:
        return false;
    }
    return true;
  }

  void step_register(uint8_t opcode, Input& in) {
    const uint64_t number = in.uleb();
    switch (opcode) {
      case DW_CFA_offset_extended:
        return save(number, static_cast<int64_t>(in.uleb()));
      case DW_CFA_offset_extended_sf:
        return save(number, in.sleb());
      case DW_CFA_restore_extended:
        return restore(number);
      case DW_CFA_undefined:
        if (number == cie_.return_address_register) row_.is_outermost = true;
        break;
      case DW_CFA_same_value:
        break;
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        in.uleb();
        break;
      case DW_CFA_expression:
      case DW_CFA_val_expression:
        in.block();
        break;
      default:
        is_understood_ = false;
    }
    // Wherever the register is now, it is not at an offset from the CFA.
    save(number, 0);
  }

  void advance(uint64_t steps) { location_ += steps * cie_.code_alignment; }

  int32_t* saved_offset(Row& row, uint64_t number) const {
    if (number == cie_.return_address_register) return &row.rule.return_address_offset;
    return number == kFp ? &row.rule.frame_pointer_offset : nullptr;
  }
  void save(uint64_t number, int64_t steps) {
    if (int32_t* offset = saved_offset(row_, number))
      *offset = static_cast<int32_t>(steps * cie_.data_alignment);
  }
  void restore(uint64_t number) {
    if (int32_t* offset = saved_offset(row_, number)) *offset = *saved_offset(initial_, number);
  }

  void set_cfa_register(uint64_t number) {
    row_.rule.cfa = Cfa::kUnknown;
    if (number == kSp) row_.rule.cfa = Cfa::kStackPointer;
    if (number == kFp) row_.rule.cfa = Cfa::kFramePointer;
  }

  // GCC writes just one expression for a frame that makes calls: a load from near the frame
  // pointer.
  void set_cfa_expression(Input expression) {
    row_.rule.cfa = Cfa::kUnknown;
    if (expression.fixed<uint8_t>() != DW_OP_breg0 + kFp) return;
    row_.rule.cfa_offset = static_cast<int32_t>(expression.sleb());
    if (expression.fixed<uint8_t>() == DW_OP_deref) row_.rule.cfa = Cfa::kSavedNearFramePointer;
  }

  const Cie& cie_;
  uintptr_t location_;
  uintptr_t return_address_;
  Row row_, initial_;
  std::vector<Row> remembered_;
  bool is_understood_ = true;
};

// Code without an FDE was generated at run time. We assume that it keeps a frame pointer, as JITs
// do for profilers. The exception is the trampoline that CPython 3.12 and 3.13 put in front of each
// Python function on x86, which we know by the instructions that follow its call.
StepRule rule_for_generated_code(uintptr_t return_address) {
  constexpr std::string_view kTrampolineEnd = "\x48\x83\xc4\x08\xc3";  // add $8, %rsp; ret
  const OwnMap map = find_own_map(return_address);
  if (!map.is_code || map.end - return_address < kTrampolineEnd.size()) return {};
  const std::string_view code(reinterpret_cast<const char*>(return_address), kTrampolineEnd.size());
  if (code == kTrampolineEnd)
    return {.cfa = Cfa::kStackPointer, .cfa_offset = 16, .return_address_offset = -8};
  return {.cfa = Cfa::kFramePointer,
          .cfa_offset = 16,
          .return_address_offset = -8,
          .frame_pointer_offset = -16};
}

}  // namespace

StepRule find_step_rule(uintptr_t return_address) {
  // A call may be its function's last instruction, so we look up the byte before the return
  // address.
  FdeBases bases{};
  Input fde = {_Unwind_Find_FDE(reinterpret_cast<void*>(return_address - 1), &bases)};
  if (fde.at == nullptr) return rule_for_generated_code(return_address);

  const auto length = fde.fixed<uint32_t>();
  const uint8_t* const body = fde.at;
  const Cie cie = parse_cie({body - fde.fixed<uint32_t>()});
  if (cie.is_signal_frame) return {};
  fde.skip_pointer(cie.pointer_encoding);  // the function's start
  fde.skip_pointer(cie.pointer_encoding);  // its size
  if (cie.has_augmentation_data) fde.block();

  Interpreter interpreter(cie, reinterpret_cast<uintptr_t>(bases.function), return_address);
  interpreter.run(fde, body + length);
  return interpreter.rule();
}

}  // namespace weave::adapters
