#include "timeline/function_calls.h"

#include "base/strings.h"
#include "timeline/trace_storage.h"

namespace weave::timeline {
namespace {

// PyTorch names a Python function "FILE(LINE): NAME". Any other name is an operator or a built-in.
symbols::Frame frame_named(std::string_view name) {
  constexpr std::string_view kAfterLine = "): ";
  const size_t line_end = name.find(kAfterLine);
  if (line_end == std::string_view::npos) return {std::string(name), symbols::kOperatorFile};
  const std::string_view place = name.substr(0, line_end);
  const size_t bracket = place.rfind('(');
  const uint32_t line = to_number<uint32_t>(place.substr(bracket + 1)).value_or(0);
  return {.function = std::string(name.substr(line_end + kAfterLine.size())),
          .file = std::string(place.substr(0, bracket)),
          .kind = symbols::Frame::Kind::kPython,
          .line = line,
          .first_line = line};
}

// Calls arrive by thread and by start, outer before inner. Those that have begun and not yet ended
// are the thread's stack, so it changes whenever a call begins or ends. A call that outlasts its
// caller is cut short. Of several changes at one instant, only the last is kept.
class StackTracker {
 public:
  StackTracker(Trace& trace, TraceStorage& storage) : trace_(trace), storage_(storage) {}

  void add(const ThreadSlice& call) {
    while (!open_.empty() && (open_.back().tid != call.tid || open_.back().end <= call.start))
      end_innermost();
    uint32_t& frame = frames_[{call.name, 0}];
    if (frame == 0) frame = trace_.stacks.frame_id(frame_named(trace_.names.text(call.name)));
    open_.push_back({.end = open_.empty() ? call.end : std::min(call.end, open_.back().end),
                     .tid = call.tid,
                     .stack = trace_.stacks.push(current_stack(), frame)});
    note_change(call.tid, call.start);
  }

  void finish() {
    while (!open_.empty()) end_innermost();
    if (latest_.time != 0) storage_.add_stack_change(latest_);
  }

 private:
  struct OpenCall {
    uint64_t end;
    TaskId tid;
    StackId stack;
  };

  StackId current_stack() const { return open_.empty() ? kNoStack : open_.back().stack; }

  void end_innermost() {
    const OpenCall ended = open_.back();
    open_.pop_back();
    note_change(ended.tid, ended.end);
  }

  void note_change(TaskId tid, uint64_t time) {
    if (latest_.time != 0 && (latest_.tid != tid || latest_.time < time))
      storage_.add_stack_change(latest_);
    latest_ = {.time = time, .tid = tid, .stack = current_stack()};
  }

  Trace& trace_;
  TraceStorage& storage_;
  FlatMap<uint32_t> frames_;  // By name.
  std::vector<OpenCall> open_;
  StackChange latest_;  // It is held back in case another change comes at the same instant.
};

}  // namespace

void add_stack_changes(Trace& trace, TraceStorage& storage) {
  StackTracker tracker(trace, storage);
  storage.drain_function_calls([&](const ThreadSlice& call) { tracker.add(call); });
  tracker.finish();
}

}  // namespace weave::timeline
