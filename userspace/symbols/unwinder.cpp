// A return address is looked up one byte earlier, for the reason that stack_copy.cpp gives.
#include "symbols/unwinder.h"

#include <string>
#include <utility>

#include "symbols/demangle.h"
#include "symbols/stack_copy.h"

namespace weave::symbols {
namespace {

// A recording that asks for a smaller copy of the stack does so only to get the kernel's frames.
constexpr uint32_t kMinUsefulCopyBytes = 128;

Frame make_frame(const Location& location, bool in_kernel) {
  std::string name = location.function != nullptr ? demangle(*location.function) : "";
  if (const size_t colon = name.find(':', kPythonPrefix.size());
      location.generated && name.starts_with(kPythonPrefix) && colon != std::string::npos) {
    return {.function = name.substr(kPythonPrefix.size(), colon - kPythonPrefix.size()),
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
  if (has_copy) {
    return push_unwound_frames(unwind_copy(
        machine_, sample.pid, {*arch_, attr.sample_regs_user, sample.registers, sample.stack},
        [&](uint64_t /*address*/, const Location& location) {
          frames_.push_back(frame_of(location, false));
        }));
  }
  if (!perfdata::is_written_by_recorder(attr) || sample.callchain.empty())
    return push_frames_onto(kNoStack);
  return push_unwound_frames(perfdata::load<uint64_t>(sample.callchain.last(8).data()) != 0);
}

StackId Unwinder::push_unwound_frames(bool is_whole) {
  ++unwound_;
  if (is_whole) return push_frames_onto(kNoStack);
  ++truncated_;
  const uint32_t marker =
      stacks_.frame_id({.function = "[truncated]", .file = "", .kind = Frame::Kind::kTruncated});
  return push_frames_onto(stacks_.push(kNoStack, marker));
}

StackId Unwinder::stack_of(uint32_t pid, const CallStack& stack) {
  for (const uint64_t address : stack.frames) {
    if (is_kernel_address(address)) {
      add_kernel_frame(address - 1);
    } else {
      add_user_frame(pid, address - 1);
    }
  }
  const bool has_user_frames = !stack.frames.empty() && !is_kernel_address(stack.frames.back());
  return has_user_frames ? push_unwound_frames(!stack.truncated) : push_frames_onto(kNoStack);
}

StackId Unwinder::kernel_stack(std::span<const uint64_t> addresses) {
  for (const uint64_t address : addresses) {
    if (address != 0) add_kernel_frame(address - 1);
  }
  return push_frames_onto(kNoStack);
}

}  // namespace weave::symbols
