// Every address of a stack but the innermost is a return address. After a call that never returns,
// that may be the first byte of the next function. So we look up the byte before it, which is
// always part of the call instruction.
#include "symbols/unwinder.h"

#include <string>
#include <utility>

#include "symbols/call_frames.h"
#include "symbols/demangle.h"

namespace weave::symbols {
namespace {

constexpr size_t kMaxFrames = 1024;
// A recording that asks for a smaller copy of the stack does so only to get the kernel's frames.
constexpr uint32_t kMinUsefulCopyBytes = 128;

Frame make_frame(const Location& location, bool in_kernel) {
  std::string name = location.function != nullptr ? demangle(*location.function) : "";
  // In its perf map, Python calls each function's trampoline py::FUNCTION:FILE.
  constexpr std::string_view kPython = "py::";
  if (const size_t colon = name.find(':', kPython.size());
      location.generated && name.starts_with(kPython) && colon != std::string::npos) {
    return {.function = name.substr(kPython.size(), colon - kPython.size()),
            .file = name.substr(colon + 1),
            .kind = Frame::Kind::kPython};
  }
  return {.function = std::move(name),
          .file = *location.file,
          .kind = in_kernel ? Frame::Kind::kKernel : Frame::Kind::kNative};
}

}  // namespace

Unwinder::Unwinder(Machine& machine, std::string_view arch, Stacks& stacks)
    : machine_(machine), arch_(Architecture::named(arch)), stacks_(stacks) {}

Unwinder::~Unwinder() = default;

uint32_t Unwinder::frame_of(const Location& location, bool in_kernel) {
  uint32_t& frame = by_file_and_function_[{reinterpret_cast<uintptr_t>(location.file),
                                           reinterpret_cast<uintptr_t>(location.function)}];
  if (frame == 0) frame = stacks_.frame_id(make_frame(location, in_kernel));
  return frame;
}

void Unwinder::add_kernel_frame(uint64_t address) {
  uint32_t& frame = by_kernel_address_[{address, 0}];
  if (frame == 0) frame = frame_of(machine_.locate(0, address, true), true);
  frames_.push_back(frame);
}

void Unwinder::add_user_frame(uint32_t pid, uint64_t address) {
  frames_.push_back(frame_of(machine_.locate(pid, address, false), false));
}

// Markers divide a call chain into a kernel part and a user part. Each part starts with the address
// at which it was interrupted.
void Unwinder::add_call_chain(const perfdata::Sample& sample, bool in_kernel) {
  bool is_return_address = false;
  for (perfdata::Cursor in(sample.callchain); !in.rest().empty();) {
    const uint64_t entry = in.u64();
    const uint64_t address = is_return_address ? entry - 1 : entry;
    if (entry >= PERF_CONTEXT_MAX) {
      in_kernel = entry != PERF_CONTEXT_USER;
      is_return_address = false;
    } else if (in_kernel) {
      add_kernel_frame(address);
      is_return_address = true;
    } else if (entry != 0) {
      add_user_frame(sample.pid, address);
      is_return_address = true;
    }
  }
}

// Steps out of the frame that was added last, for which there is no call frame information.
bool Unwinder::step_without_rule(UnwindState& state) const {
  const bool in_python = stacks_.frames()[frames_.back()].kind == Frame::Kind::kPython;
  return in_python ? state.step_over_python_trampoline() : state.step_by_frame_pointer();
}

// Returns whether it reached the thread's outermost frame.
bool Unwinder::add_unwound_frames(const perfdata::Sample& sample, const perf_event_attr& attr) {
  using Kind = FrameRule::Kind;
  UnwindState state(*arch_, attr.sample_regs_user, sample.registers, sample.stack);
  bool is_return_address = false;
  while (state.ip != 0 && frames_.size() < kMaxFrames) {
    const Location location =
        machine_.locate(sample.pid, is_return_address ? state.ip - 1 : state.ip, false);
    // A return address outside every map means that the last step went wrong.
    if (is_return_address && !location.mapped) return false;
    frames_.push_back(frame_of(location, false));

    const FrameRule* rule = location.frames != nullptr
                                ? &location.frames->rule_at(location.elf_address, *arch_)
                                : nullptr;
    const Kind kind = rule != nullptr ? rule->kind : Kind::kNone;
    if (kind == Kind::kOutermost) return true;
    const bool stepped = kind != Kind::kNone ? rule->step(state) : step_without_rule(state);
    if (!stepped) return false;
    is_return_address = kind != Kind::kSignal;
  }
  return state.ip == 0;
}

StackId Unwinder::push_frames_onto(StackId root) {
  StackId stack = root;
  for (; !frames_.empty(); frames_.pop_back()) stack = stacks_.push(stack, frames_.back());
  return stack;
}

StackId Unwinder::stack_of(const perfdata::Sample& sample, const perf_event_attr& attr,
                           bool in_kernel) {
  add_call_chain(sample, in_kernel);
  const bool has_copy = arch_ != nullptr && !sample.registers.empty() &&
                        attr.sample_stack_user >= kMinUsefulCopyBytes;
  if (frames_.empty() && in_kernel) add_kernel_frame(sample.ip);
  if (frames_.empty() && !has_copy) add_user_frame(sample.pid, sample.ip);
  if (!has_copy) return push_frames_onto(kNoStack);

  ++unwound_;
  if (add_unwound_frames(sample, attr)) return push_frames_onto(kNoStack);
  ++truncated_;
  const uint32_t marker =
      stacks_.frame_id({.function = "[truncated]", .file = "", .kind = Frame::Kind::kTruncated});
  return push_frames_onto(stacks_.push(kNoStack, marker));
}

StackId Unwinder::kernel_stack(std::span<const uint64_t> addresses) {
  for (const uint64_t address : addresses) {
    if (address != 0) add_kernel_frame(address - 1);
  }
  return push_frames_onto(kNoStack);
}

}  // namespace weave::symbols
