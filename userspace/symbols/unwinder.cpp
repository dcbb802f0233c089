#include "symbols/unwinder.h"

#include "symbols/demangle.h"

namespace weave::symbols {
namespace {

constexpr std::string_view kPython = "py::";
constexpr size_t kMaxFrames = 1024;
// A smaller copy was asked for only to get the kernel's frames.
constexpr uint32_t kUsefulCopy = 128;

}  // namespace

uint32_t Unwinder::frame_of(const Location& location, bool in_kernel) {
  const auto [entry, is_new] = by_location_.try_emplace(location);
  if (!is_new) return entry->second;
  Frame frame = {location.function != nullptr ? demangle(*location.function) : "", *location.file,
                 in_kernel ? Frame::Kind::kKernel : Frame::Kind::kNative};
  // py::FUNCTION:FILE
  if (const size_t colon = frame.function.find(':', kPython.size());
      location.generated && frame.function.starts_with(kPython) && colon != std::string::npos) {
    frame = {frame.function.substr(kPython.size(), colon - kPython.size()),
             frame.function.substr(colon + 1), Frame::Kind::kPython};
  }
  return entry->second = stacks_.frame_id(std::move(frame));
}

void Unwinder::add_kernel(uint64_t address) {
  const auto [entry, is_new] = by_kernel_address_.try_emplace(address);
  if (is_new) entry->second = frame_of(machine_.locate(0, address, true), true);
  frames_.push_back(entry->second);
}

// A return address may be the first byte of the next function, hence the byte before it.
void Unwinder::add_call_chain(const perfdata::Sample& sample, bool in_kernel) {
  uint64_t back = 0;
  for (perfdata::Cursor in(sample.callchain); !in.rest().empty();) {
    const uint64_t address = in.u64();
    if (address >= PERF_CONTEXT_MAX) {
      in_kernel = address != PERF_CONTEXT_USER;
      back = 0;
    } else if (in_kernel) {
      add_kernel(address - std::exchange(back, 1));
    } else if (address != 0) {
      frames_.push_back(
          frame_of(machine_.locate(sample.pid, address - std::exchange(back, 1), false), false));
    }
  }
}

// Returns whether it reached the start of the thread.
bool Unwinder::add_unwound(const perfdata::Sample& sample, const perf_event_attr& attr) {
  using Kind = FrameRule::Kind;
  Unwinding state(*arch_, attr.sample_regs_user, sample.registers, sample.stack);
  for (uint64_t back = 0; state.ip != 0 && frames_.size() < kMaxFrames;) {
    const Location location = machine_.locate(sample.pid, state.ip - back, false);
    if (back != 0 && !location.mapped) return false;
    frames_.push_back(frame_of(location, false));
    const FrameRule* rule =
        location.frames != nullptr ? &location.frames->rule_at(location.address, *arch_) : nullptr;
    const Kind kind = rule != nullptr ? rule->kind : Kind::kNone;
    if (kind == Kind::kOutermost) return true;
    const bool stepped = kind != Kind::kNone ? rule->step(state)
                         : stacks_.frames()[frames_.back()].kind == Frame::Kind::kPython
                             ? state.step_over_python_trampoline()
                             : state.step_by_frame_pointer();
    if (!stepped) return false;
    back = kind == Kind::kSignal ? 0 : 1;
  }
  return state.ip == 0;
}

StackId Unwinder::finish(StackId root) {
  for (; !frames_.empty(); frames_.pop_back()) root = stacks_.push(root, frames_.back());
  return root;
}

StackId Unwinder::stack_of(const perfdata::Sample& sample, const perf_event_attr& attr,
                           bool in_kernel) {
  add_call_chain(sample, in_kernel);
  const bool has_copy =
      arch_ != nullptr && !sample.registers.empty() && attr.sample_stack_user >= kUsefulCopy;
  if (frames_.empty() && in_kernel) add_kernel(sample.ip);
  if (frames_.empty() && !has_copy)
    frames_.push_back(frame_of(machine_.locate(sample.pid, sample.ip, false), false));
  if (!has_copy) return finish(kNoStack);

  ++unwound_;
  if (add_unwound(sample, attr)) return finish(kNoStack);
  ++truncated_;
  return finish(
      stacks_.push(kNoStack, stacks_.frame_id({"[truncated]", "", Frame::Kind::kTruncated})));
}

StackId Unwinder::kernel_stack(std::span<const uint64_t> addresses) {
  for (const uint64_t address : addresses) {
    if (address != 0) add_kernel(address - 1);
  }
  return finish(kNoStack);
}

}  // namespace weave::symbols
