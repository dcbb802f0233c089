// Field numbers are those of Perfetto's protos/perfetto/trace.
#include <bit>

#include "analysis/steps.h"
#include "base/progress.h"
#include "base/text.h"
#include "export/files.h"
#include "export/findings.h"
#include "export/perfetto_writer.h"

namespace weave::output {
namespace {

using timeline::Span;
using timeline::Work;
using Writer = PerfettoWriter;

Message named(const std::string& name) { return Message().bytes(2, printable(name)); }

// Slices that come in the order of their starts. One that would not nest goes on a sibling track.
class Lanes {
 public:
  Lanes() = default;
  Lanes(std::string name, uint64_t parent, bool nests, uint64_t first = 0)
      : name_(std::move(name)), parent_(parent), nests_(nests) {
    if (first != 0) lanes_.push_back({first, {}});
  }

  bool is_ready() const { return parent_ != 0; }

  void add(Writer& out, uint64_t start, uint64_t end, uint64_t name, uint32_t field = 0,
           std::span<const uint64_t> flows = {}) {
    Lane* chosen = nullptr;
    for (Lane& lane : lanes_) {
      close(out, lane, start);
      if (!lane.ends.empty() && !(nests_ && end <= lane.ends.back())) continue;
      chosen = &lane;
      break;
    }
    if (chosen == nullptr)
      chosen = &lanes_.emplace_back(Lane{out.track(named(name_), parent_), {}});
    out.event(Writer::kBegin, chosen->track, start, name, field, flows);
    chosen->ends.push_back(end);
  }

  void finish(Writer& out) {
    for (Lane& lane : lanes_) close(out, lane, UINT64_MAX);
  }

 private:
  struct Lane {
    uint64_t track;
    std::vector<uint64_t> ends;
  };

  static void close(Writer& out, Lane& lane, uint64_t time) {
    for (; !lane.ends.empty() && lane.ends.back() <= time; lane.ends.pop_back())
      out.event(Writer::kEnd, lane.track, lane.ends.back());
  }

  std::string name_;
  uint64_t parent_ = 0;
  bool nests_ = false;
  std::vector<Lane> lanes_;
};

class Export {
 public:
  Export(analysis::Analyses& from, NewFile& to)
      : from_(from), trace_(from.trace), out_(to), names_(trace_.names.size()) {}

  void run() {
    Progress::begin("writing the trace");
    for (const timeline::TraceDevice& device : trace_.devices)
      devices_.push_back(out_.track(named(device_name(device, one_host()) + ": " + device.name)));
    add_calls();
    add_ranges();
    add_work();
    add_idle();
    add_counters();
    add_samples();
    add_losses();
    out_.finish();
  }

 private:
  struct Flow {
    uint32_t call, work;
    bool operator<(const Flow& other) const { return call < other.call; }
  };

  bool one_host() const {
    return std::ranges::all_of(
        trace_.inputs, [&](const auto& input) { return input.host == trace_.inputs[0].host; });
  }
  uint64_t name(uint32_t id) {
    return names_[id] != 0 ? names_[id] : names_[id] = out_.event_name(trace_.names.text(id));
  }
  std::string task_name(uint32_t id) const {
    return trace_.thread_names.contains(id) ? printable(trace_.thread_names.at(id)) : "";
  }

  uint64_t process(uint32_t pid) {
    uint64_t& track = processes_[pid];
    if (track == 0)
      track = out_.track(Message().message(3, Message().number(1, pid).bytes(6, task_name(pid))));
    return track;
  }

  uint64_t thread(uint32_t pid, uint32_t tid) {
    process(pid);
    uint64_t& track = threads_[{pid, tid}];
    if (track == 0)
      track = out_.track(
          Message().message(4, Message().number(1, pid).number(2, tid).bytes(5, task_name(tid))));
    return track;
  }

  // An arrow cannot point back in time.
  const Span* arrow_from(const Work& work) const {
    const Span* launch = trace_.launch_of(work);
    return launch != nullptr && launch->start <= work.start && from_.selection.has(*launch)
               ? launch
               : nullptr;
  }

  void add_calls() {
    SpillSorter<Flow> sorter;
    has_arrow_.resize(trace_.works.size());
    for (uint32_t i = 0; i < trace_.works.size(); ++i) {
      const Span* launch =
          from_.selection.has(trace_.works[i]) ? arrow_from(trace_.works[i]) : nullptr;
      has_arrow_[i] = launch != nullptr;
      if (launch != nullptr) sorter.add({static_cast<uint32_t>(launch - trace_.calls.data()), i});
    }
    std::span<const Flow> flows = sorter.sorted();
    std::vector<uint64_t> ids;
    Lanes lanes;
    uint32_t tid = 0;
    for (const Span& call : trace_.calls) {
      if (!from_.selection.has(call)) continue;
      if (std::exchange(tid, call.tid) != call.tid || !lanes.is_ready()) {
        lanes.finish(out_);
        lanes = Lanes(fmt::format("calls of {}", timeline::shown_id(tid)), process(call.pid), true,
                      thread(call.pid, tid));
      }
      for (ids.clear(); !flows.empty() && &trace_.calls[flows[0].call] == &call;
           flows = flows.subspan(1))
        ids.push_back(flows[0].work + uint64_t{1});
      lanes.add(out_, call.start, call.end, name(call.name), Writer::kFlow, ids);
    }
    lanes.finish(out_);
  }

  void add_ranges() {
    std::map<uint32_t, Lanes> threads;
    for (const Span& range : trace_.ranges) {
      if (!from_.selection.has_process(range.pid) ||
          (!from_.selection.has(range) && from_.selection.overlap(range.start, range.end) == 0))
        continue;
      Lanes& lanes = threads[range.tid];
      if (!lanes.is_ready())
        lanes = Lanes(fmt::format("ranges of {}", timeline::shown_id(range.tid)),
                      process(range.pid), true);
      lanes.add(out_, range.start, range.end, name(range.name));
    }
    for (auto& [tid, lanes] : threads) lanes.finish(out_);
    for (const Span& mark : trace_.marks) {
      if (from_.selection.has(mark))
        out_.event(Writer::kInstant, thread(mark.pid, mark.tid), mark.start, name(mark.name));
    }
  }

  void add_work() {
    FlatMap<Lanes> queues;
    for (uint64_t i = 0; i < trace_.works.size(); ++i) {
      const Work& work = trace_.works[i];
      if (!has_arrow_[i] && !from_.selection.has(work)) continue;
      const uint32_t device = trace_.device_of(work);
      Lanes& lanes = queues[{uint64_t{device} << 32 | work.pid, work.queue}];
      if (!lanes.is_ready())
        lanes = Lanes(fmt::format("queue {} of {}", work.queue, timeline::shown_id(work.pid)),
                      devices_[device], false);
      const uint64_t flow = i + 1;
      lanes.add(out_, work.start, work.end, name(trace_.name_of(work)), Writer::kFlowEnd,
                {&flow, has_arrow_[i] ? 1U : 0U});
    }
    for (const auto& [key, lanes] : queues.entries()) queues[key].finish(out_);
  }

  void add_idle() {
    std::vector<uint64_t> tracks(devices_.size());
    FlatMap<uint64_t> labels;
    from_.gaps.for_each([&](const analysis::IdleGap& gap) {
      uint64_t& track = tracks[gap.device];
      if (track == 0) track = out_.track(named("idle"), devices_[gap.device]);
      for (const analysis::Piece& piece : gap.pieces) {
        const uint32_t frame = from_.code.where(piece.stack);
        uint64_t& label =
            labels[{uint64_t{frame} << 8 | static_cast<uint64_t>(piece.cause), piece.call}];
        if (label == 0) {
          label = out_.event_name(fmt::format(
              "{}{}{}", key_of(piece.cause),
              piece.call != analysis::kNoCall ? " " + trace_.names.text(piece.call) : "",
              frame != 0 ? " in " + trace_.stacks.frames()[frame].label() : ""));
        }
        out_.event(Writer::kBegin, track, piece.start, label);
        out_.event(Writer::kEnd, track, piece.end);
      }
    });
  }

  // A value holds from its time on, so each step is written at its start. A counter is a rate.
  void add_counters() {
    std::map<std::string, uint64_t> groups;
    for (uint32_t id = 0; id < trace_.series.size(); ++id) {
      const timeline::Series& series = trace_.series[id];
      bool moves = series.gauge || !series.device;
      analysis::for_each_step(
          trace_, id, [&](const analysis::Step& step) { moves = moves || step.amount != 0; });
      if (!moves || !from_.selection.has_series(series)) continue;
      const std::string group =
          fmt::format("{}{}{}", series.pmu.empty() ? "counters of the program" : series.pmu,
                      one_host() ? "" : " of ", one_host() ? "" : series.host);
      if (!groups.contains(group)) groups[group] = out_.track(named(group));
      const bool is_sum = series.pmu.empty() && !series.gauge;
      const std::string unit = printable(series.unit) + (series.gauge || is_sum ? "" : "/s");
      const std::string title =
          fmt::format("{} {}{}{}", series.name, series.instance,
                      series.of_process ? fmt::format(" {}", series.device.value_or(0)) : "",
                      series.simulated ? " (simulated)" : "");
      // Perfetto's own tables keep only the units that it has names for.
      const uint64_t track =
          out_.track(named(unit.empty() ? title : fmt::format("{} [{}]", title, unit))
                         .message(8, Message().bytes(6, unit)),
                     groups[group]);
      long double sum = 0;
      std::optional<double> last;
      analysis::for_each_step(trace_, id, [&](const analysis::Step& step) {
        const uint64_t length = step.end - step.start;
        sum += step.amount;
        const uint64_t time = is_sum ? step.end : step.start;
        if ((length == 0 && !series.pmu.empty()) ||
            (!from_.selection.has_time(time) && from_.selection.overlap(step.start, step.end) == 0))
          return;
        const auto value = static_cast<double>(is_sum         ? sum
                                               : series.gauge ? step.amount
                                                              : step.amount * 1e9 / length);
        const auto bits = std::bit_cast<uint64_t>(value);
        if (std::exchange(last, value) != value)
          out_.event(Writer::kCounter, track, time, 0, Writer::kDoubleValue, {&bits, 1});
      });
    }
  }

  void intern_stack(timeline::StackId stack) {
    constexpr uint32_t kFunctionNames = 5, kFrames = 6, kCallstacks = 7, kBuildIds = 16,
                       kMappingPaths = 17, kMappings = 19;
    Message interned;
    std::vector<uint32_t> frames;
    for (timeline::StackId at = stack; at != timeline::kNoStack; at = trace_.stacks.caller(at)) {
      const uint32_t id = frames.emplace_back(trace_.stacks.top_id(at));
      if (!frames_.insert(id).second) continue;
      const symbols::Frame& frame = trace_.stacks.top(at);
      const auto [file, is_new] = files_.try_emplace(frame.file, files_.size() + 1);
      if (is_new) {
        const Message text =
            Message()
                .number(1, file->second)
                .bytes(2, printable(frame.file.substr(frame.file.starts_with('/') ? 1 : 0)));
        interned.message(kMappingPaths, text)
            .message(kBuildIds, Message().number(1, file->second).bytes(2, ""));
        interned.message(
            kMappings,
            Message().number(1, file->second).number(2, file->second).number(7, file->second));
      }
      interned.message(kFunctionNames, Message().number(1, id).bytes(2, printable(frame.label())));
      interned.message(kFrames,
                       Message().number(1, id).number(2, id).number(3, file->second).number(4, id));
    }
    Message callstack = Message().number(1, stack);
    for (; !frames.empty(); frames.pop_back()) callstack.number(2, frames.back());
    out_.packet(Message().message(Writer::kInternedData, interned.message(kCallstacks, callstack)));
  }

  void add_samples() {
    constexpr uint64_t kKernelMode = 1, kUserMode = 2;
    std::vector<bool> interned(trace_.stacks.size());
    for (const timeline::Moment& sample : trace_.samples) {
      if (sample.tid == 0 || sample.stack == timeline::kNoStack ||
          trace_.events[sample.event].sample_ns == 0 || !from_.selection.has_process(sample.pid) ||
          !from_.selection.has_time(sample.time)) {
        continue;
      }
      thread(sample.pid, sample.tid);
      if (!interned[sample.stack]) intern_stack(sample.stack);
      interned[sample.stack] = true;
      const bool in_kernel = trace_.stacks.top(sample.stack).kind == symbols::Frame::Kind::kKernel;
      out_.packet(
          Message()
              .number(Writer::kTimestamp, sample.time)
              .message(Writer::kPerfSample, Message()
                                                .number(2, sample.pid)
                                                .number(3, sample.tid)
                                                .number(4, sample.stack)
                                                .number(5, in_kernel ? kKernelMode : kUserMode)));
    }
  }

  void add_losses() {
    std::vector<std::tuple<uint64_t, uint64_t, std::string>> marks;
    for (const timeline::Interval& time : trace_.lost_times)
      marks.emplace_back(time.start, time.end, "records were lost");
    for (const timeline::Pause& pause : trace_.pauses)
      marks.emplace_back(pause.start, std::max(pause.start, pause.end.value_or(trace_.extent.end)),
                         "paused");
    for (const timeline::Point& point : trace_.points) {
      const timeline::Series& series = trace_.series[point.series];
      if (point.kind == timeline::CounterPoint::Kind::kGap)
        marks.emplace_back(point.time, point.time,
                           fmt::format("gap in {} {}", series.name, series.instance));
    }
    for (const perfdata::Loss& loss : trace_.losses)
      marks.emplace_back(trace_.extent.end, trace_.extent.end,
                         fmt::format("in all, {} of {}: {}", loss.count, loss.stream, loss.cause));
    if (marks.empty()) return;
    std::ranges::sort(marks);
    Lanes lanes("lost", out_.track(named("Missing data")), false);
    for (const auto& [start, end, text] : marks) lanes.add(out_, start, end, out_.event_name(text));
    lanes.finish(out_);
  }

  analysis::Analyses& from_;
  const timeline::Trace& trace_;
  Writer out_;
  std::vector<uint64_t> names_, devices_;
  std::vector<bool> has_arrow_;
  std::map<uint32_t, uint64_t> processes_;
  FlatMap<uint64_t> threads_;
  std::set<uint32_t> frames_;
  std::map<std::string, uint64_t> files_;
};

}  // namespace

void write_perfetto(analysis::Analyses& from, NewFile& to) { Export(from, to).run(); }

}  // namespace weave::output
