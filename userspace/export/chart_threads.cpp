// Makes the chart's lanes for a thread: its ranges, frames, operators, API calls and states.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "analysis/host_timeline.h"
#include "analysis/threads.h"
#include "export/chart_maker.h"

namespace weave::exporters {
namespace {

using timeline::kNoStack;
using timeline::StackId;
using timeline::ThreadSlice;

constexpr size_t kMaxRows = 8, kMaxRowsInPicture = 4;

// Turns the stack at each time into a slice for each call of a function of the user's own. Of a
// stack that is too deep, the outer frames are left out, since they change the least.
class FrameLane {
 public:
  using LabelOf = std::function<LabelId(const symbols::Frame&)>;

  FrameLane(LaneBuilder lane, analysis::Analyses& analyses, LabelOf label_of)
      : lane_(std::move(lane)), analyses_(analyses), label_of_(std::move(label_of)) {}

  void add(Interval time, StackId stack) {
    const std::vector<Frame>& frames = own_frames(stack);
    size_t same = 0;
    while (time.start == seen_until_ && same < std::min(frames.size(), open_.size()) &&
           open_[same].slice.label == frames[same].label)
      ++same;
    seen_until_ = time.end;
    close_from(same);
    for (size_t depth = 0; depth < frames.size(); ++depth) {
      if (depth == open_.size()) {
        open_.push_back({.slice = {.start = time.start,
                                   .label = frames[depth].label,
                                   .category = category::kFrames}});
      }
      OpenCall& call = open_[depth];
      call.slice.end = time.end;
      if (time.end - time.start < call.longest_ns) continue;
      call.longest_ns = time.end - time.start;
      call.slice.stack = frames[depth].stack;
    }
  }

  // A short run may have got no sample. The calls that are the same on both sides of it go on.
  void add_unsampled(Interval time) {
    if (time.start == seen_until_) seen_until_ = time.end;
  }

  void finish(Group& group) {
    close_from(0);
    lane_.finish(group);
    if (is_cut_) group.note = fmt::format("only the innermost {} frames are drawn", kMaxRows);
  }

 private:
  struct Frame {
    LabelId label;
    StackId stack;
  };
  // A call goes through several lines. The stack of its longest stay stands for them all.
  struct OpenCall {
    Slice slice;
    uint64_t longest_ns = 0;
  };

  // The outermost comes first.
  const std::vector<Frame>& own_frames(StackId whole) {
    std::optional<std::vector<Frame>>& frames = frames_by_stack_[{whole, 0}];
    if (frames) return *frames;
    frames.emplace();
    const symbols::Stacks& stacks = analyses_.trace.stacks;
    for (StackId stack = whole; stack != kNoStack && analyses_.code.has_own_frame(stack);
         stack = stacks.caller(stack)) {
      // Operators have a lane of their own.
      if (analyses_.code.where(stack) != stacks.top_id(stack) ||
          stacks.top(stack).file == symbols::kOperatorFile)
        continue;
      if (frames->size() == kMaxRows) {
        is_cut_ = true;
        break;
      }
      frames->push_back({label_of_(stacks.top(stack)), stack});
    }
    std::reverse(frames->begin(), frames->end());
    return *frames;
  }

  void close_from(size_t depth) {
    for (; open_.size() > depth; open_.pop_back())
      lane_.add_to_row(open_.size() - 1, open_.back().slice);
  }

  LaneBuilder lane_;
  analysis::Analyses& analyses_;
  LabelOf label_of_;
  FlatMap<std::optional<std::vector<Frame>>> frames_by_stack_;
  std::vector<OpenCall> open_;
  uint64_t seen_until_ = 0;
  bool is_cut_ = false;
};

template <class Event>
std::span<const Event> events_of(const ShownThread& thread, std::span<const Event> events) {
  return timeline::equal_range_by(events, thread.tid, &Event::tid);
}

}  // namespace

void ChartMaker::add_states_and_frames(const ShownThread& thread, Detail& detail, Group& group) {
  if (!analyses_.gaps.threads().is_known(thread.tid)) return;
  const bool has_states = !events_of(thread, trace_.transitions).empty();
  const bool is_sampled = events_of(thread, trace_.stack_changes).empty();
  const LabelId owner = label_of_thread(thread.pid, thread.tid);
  const Lane frame_lane = {
      .name = is_sampled ? "sampled frames" : "frames", .kind = LaneKind::kFrames, .owner = owner};
  FrameLane calls(LaneBuilder(frame_lane, kMaxRows, detail), analyses_,
                  [&](const symbols::Frame& frame) { return label(frame.label()); });
  SliceJoiner causes(
      LaneBuilder({.name = "state", .kind = LaneKind::kStates, .owner = owner}, 1, detail));

  const auto add_part = [&](Interval part) {
    for (const analysis::IdleSlice& slice :
         analyses_.host_timeline().split({.tid = thread.tid, .time = part})) {
      if (slice.missing == analysis::MissingData::kNoThread) continue;
      if (is_sampled && slice.stack == kNoStack) {
        calls.add_unsampled({slice.start, slice.end});
      } else {
        calls.add({slice.start, slice.end}, slice.stack);
      }
      if (has_states) causes.add(slice_of(slice), analyses_.where_id(slice));
    }
  };
  // Before and after its own file's time, nothing is known of a rank's thread.
  const timeline::Input* input = trace_.input_of(thread.pid);
  const Interval recorded = input != nullptr ? input->extent : trace_.extent;
  analyses_.selection.clip(recorded.start, recorded.end,
                           [&](Interval window) { analysis::for_each_part(window, add_part); });
  causes.finish(group);
  calls.finish(group);
}

Group ChartMaker::thread_group(const ShownThread& thread, Detail& detail) {
  const bool is_page = style_ == ChartStyle::kPage;
  const LabelId owner = label_of_thread(thread.pid, thread.tid);
  Group group = {.title = labels_.text(owner), .kind = GroupKind::kThread};
  const auto add_lane = [&](const char* name, LaneKind kind, CategoryId category,
                            std::span<const ThreadSlice> slices) {
    LaneBuilder lane({.name = name, .kind = kind, .owner = owner},
                     is_page ? kMaxRows : kMaxRowsInPicture, detail);
    for (const ThreadSlice& slice : events_of(thread, slices)) {
      lane.add({.start = slice.start,
                .end = slice.end,
                .label = label_of_name(slice.name),
                .category = category,
                .stack = kind == LaneKind::kCalls ? analyses_.gaps.stack_of(&slice) : kNoStack});
    }
    lane.finish(group);
  };

  add_lane("ranges", LaneKind::kRanges, category::kRanges, trace_.ranges);
  if (!is_page) return group;
  add_lane("marks", LaneKind::kMarks, category::kMarks, trace_.marks);
  add_states_and_frames(thread, detail, group);
  add_lane("modules", LaneKind::kOperators, category::kOperators, trace_.modules);
  add_lane("operators", LaneKind::kOperators, category::kOperators, trace_.operators);
  add_lane("API calls", LaneKind::kCalls, category::kCalls, trace_.calls);
  return group;
}

}  // namespace weave::exporters
