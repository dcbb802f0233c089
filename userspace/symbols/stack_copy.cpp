#include "symbols/stack_copy.h"

namespace weave::symbols {
namespace {

constexpr size_t kMaxFrames = 1024;

// Without a name, we know a Python trampoline by the return address that lies one word up its
// stack.
bool is_python_trampoline(Machine& machine, uint32_t pid, const Location& location,
                          const UnwindState& state) {
  if (!location.generated) return false;
  if (location.function != nullptr) return location.function->starts_with(kPythonPrefix);
  const auto caller = state.read(state.registers[state.arch.sp] + sizeof(uint64_t));
  return caller && machine.locate(pid, *caller - 1, false).frames != nullptr;
}

}  // namespace

// Every address of a stack but the innermost is a return address. After a call that never returns,
// that may be the first byte of the next function. So we look up the byte before it, which is
// always part of the call instruction.
bool unwind_copy(Machine& machine, uint32_t pid, UnwindState state,
                 const std::function<void(uint64_t, const Location&)>& visit) {
  using Kind = FrameRule::Kind;
  bool is_return_address = false;
  size_t depth = 0;
  for (; state.ip != 0 && depth < kMaxFrames; ++depth) {
    const Location location =
        machine.locate(pid, is_return_address ? state.ip - 1 : state.ip, false);
    // A return address outside every map means that the last step went wrong.
    if (is_return_address && !location.mapped) return false;
    visit(state.ip, location);

    const FrameRule* rule = location.frames != nullptr
                                ? &location.frames->rule_at(location.elf_address, state.arch)
                                : nullptr;
    const Kind kind = rule != nullptr ? rule->kind : Kind::kNone;
    if (kind == Kind::kOutermost) return true;
    bool has_stepped = false;
    if (kind != Kind::kNone) {
      has_stepped = rule->step(state);
    } else if (is_python_trampoline(machine, pid, location, state)) {
      has_stepped = state.step_over_python_trampoline();
    } else {
      has_stepped = state.step_by_frame_pointer();
    }
    if (!has_stepped) return false;
    is_return_address = kind != Kind::kSignal;
  }
  // On Arm, the innermost function may have its return address in a register. /proc does not give
  // that one, so there a 0 means that it is unknown, and not that the stack has ended.
  return state.ip == 0 && depth != 1;
}

}  // namespace weave::symbols
