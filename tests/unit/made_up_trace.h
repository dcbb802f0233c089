// Builds a small trace from a story of what some threads and GPUs did, without a clock or a file.
//
// A stack is written as in a folded flame graph, with the outermost frame first:
//
//   main;load;read@libc.so.6;[k]vfs_read
//
// A frame is in the program's own file, unless `@FILE` follows it. It is a Python function if FILE
// ends in ".py" or ".py:LINE", and a kernel function if it starts with "[k]". "[gc]" marks a
// collection of garbage.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/strings.h"
#include "timeline/recording.h"
#include "timeline/trace.h"

namespace weave::test {

class MadeUpTrace {
 public:
  // The CPU time that one sample stands for.
  static constexpr uint64_t kSampleNs = 100;

  // It ties a kernel or a copy to the call that launched it.
  struct Launch {
    uint32_t pid;
    uint64_t correlation;
  };

  class Thread {
   public:
    Thread(MadeUpTrace& trace, uint32_t pid, uint32_t tid) : trace_(trace), pid_(pid), tid_(tid) {}

    // What the scheduler does to the thread.
    Thread& runs(uint64_t time) { return add({.time = time, .kind = SchedKind::kSwitchIn}); }
    Thread& is_started_by(const Thread& parent, uint64_t time) {
      return add({.time = time,
                  .kind = SchedKind::kBorn,
                  .waker_pid = parent.pid_,
                  .waker_tid = parent.tid_});
    }
    Thread& exits(uint64_t time) { return add({.time = time, .kind = SchedKind::kExited}); }
    Thread& is_preempted(uint64_t time) {
      return add({.time = time, .kind = SchedKind::kPreempted});
    }
    // As in a recording, the tracepoint has the stack, and a switch record without one follows it.
    Thread& blocks(uint64_t time, std::string_view stack) {
      add({.time = time, .kind = SchedKind::kAboutToSleep, .stack = trace_.parse_stack(stack)});
      return add({.time = time + 1, .kind = SchedKind::kSleep});
    }
    Thread& is_woken_by(const Thread& waker, uint64_t time, std::string_view waker_stack,
                        timeline::WakeContext context = timeline::WakeContext::kTask) {
      return add({.time = time,
                  .kind = SchedKind::kWakeup,
                  .context = context,
                  .waker_pid = waker.pid_,
                  .waker_tid = waker.tid_,
                  .stack = trace_.parse_stack(waker_stack)});
    }
    Thread& is_woken_by_interrupt(uint64_t time, std::string_view stack = "") {
      const Thread idle_task(trace_, 0, 0);
      return is_woken_by(idle_task, time, stack, timeline::WakeContext::kInterrupt);
    }

    Thread& is_sampled(uint64_t time, std::string_view stack) {
      trace_.samples_.push_back({.time = time,
                                 .period = kSampleNs,
                                 .pid = pid_,
                                 .tid = tid_,
                                 .stack = trace_.parse_stack(stack)});
      return *this;
    }

    // A call of one of the program's functions, as the PyTorch profiler names it.
    Thread& is_in(uint64_t start, uint64_t end, const char* function) {
      trace_.function_calls_.push_back(
          {.pid = pid_, .tid = tid_, .start = start, .end = end, .name = function});
      return *this;
    }

    Thread& is_in_range(uint64_t start, uint64_t end, const char* name) {
      trace_.ranges_.push_back(
          {.pid = pid_, .tid = tid_, .start = start, .end = end, .name = name});
      return *this;
    }

    // Calls into the GPU runtime.
    Thread& calls(uint64_t start, uint64_t end, const char* name, std::string_view stack = "") {
      trace_.call_stacks_.push_back(trace_.parse_stack(stack));
      trace_.calls_.push_back({.emitter = {.pid = pid_},
                               .tid = tid_,
                               .correlation = trace_.call_stacks_.size(),
                               .start = start,
                               .end = end,
                               .name = name});
      return *this;
    }
    Launch launches(uint64_t start, uint64_t end, std::string_view stack = "main;train") {
      calls(start, end, "launch", stack);
      return {pid_, trace_.calls_.back().correlation};
    }
    Launch launches_graph(uint64_t start, uint64_t end) {
      calls(start, end, "cudaGraphLaunch", "main;train");
      return {pid_, trace_.calls_.back().correlation};
    }
    // The call is given a list of events to wait for.
    Launch launches_after_events(uint64_t start, uint64_t end) {
      const Launch launch = launches(start, end);
      trace_.calls_.back().waits = true;
      return launch;
    }

   private:
    friend class MadeUpTrace;
    using SchedKind = timeline::SchedKind;

    Thread& add(timeline::SchedTransition transition) {
      transition.tid = tid_;
      trace_.transitions_.push_back(transition);
      return *this;
    }

    MadeUpTrace& trace_;
    uint32_t pid_, tid_;
  };

  // `main` and `worker` are threads of the job's process, and `loader` is another process.
  Thread main{*this, kJob, kJob}, worker{*this, kJob, kJob + 1}, loader{*this, kLoader, kLoader};

  // These run on GPU 0, unless they name another. Without a launch, they belong to the job.
  void kernel(uint64_t start, uint64_t end, Launch launch = kNoLaunch) {
    kernel_on(0, start, end, launch);
  }
  void kernel_on(uint32_t gpu, uint64_t start, uint64_t end, Launch launch = kNoLaunch) {
    recording_.names.add_device({.pid = launch.pid}, gpu, {std::to_string(gpu), "a GPU"});
    gpu_events_.push_back({.emitter = {.pid = launch.pid},
                           .correlation = launch.correlation,
                           .start = start,
                           .end = end,
                           .agent = gpu});
  }
  void copy(uint64_t start, uint64_t end, Launch launch) {
    kernel(start, end, launch);
    gpu_events_.back().kind = timeline::OperationKind::kToDevice;
  }

  // These are waits as an adapter records them. Each GPU has one queue, with the number 0.
  void waits_for(Launch waiting, uint32_t gpu, Launch awaited) {
    add_sync({.waiting = {waiting.correlation, 0, 0}, .awaited = {awaited.correlation, gpu, 0}});
  }
  void waits_for_exactly(Launch waiting, Launch awaited) {
    add_sync({.waiting = {waiting.correlation}, .awaited = {awaited.correlation}});
  }
  void has_sync(Launch waiting, timeline::SyncKind kind) {
    add_sync({.waiting = {waiting.correlation, 0, 0}, .kind = kind});
  }

  void loses_records(uint64_t start, uint64_t end) {
    recording_.lost_times.push_back({start, end});
  }
  void pauses(uint64_t start, uint64_t end) { recording_.pauses.push_back({start, end}); }
  // The kernel is on GPU 0, and has not finished at `end`.
  void never_finishes(Launch launch, const char* name, uint64_t end,
                      bool may_have_finished = false) {
    const std::string_view text = name;
    recording_.names.add_chunk({.pid = launch.pid}, launch.correlation, 0, text.size(), text);
    const uint64_t launched_at = calls_[launch.correlation - 1].end;
    unfinished_.push_back({.launched_at = launched_at,
                           .unfinished_ns = end - launched_at,
                           .correlation = launch.correlation,
                           .kernel_id = launch.correlation,
                           .pid = launch.pid,
                           .may_have_finished = may_have_finished});
  }
  void is_dump(const perfdata::DumpWindow& window) { recording_.dump_window = window; }
  void ends_as(const perfdata::JobEnd& end) { recording_.job_end = end; }
  void is_imported() { recording_.import_format = "another profiler"; }

  // Call it once, when the story is complete. The trace lives as long as this object.
  const timeline::Trace& build() {
    trace_ = std::make_unique<timeline::Trace>([&](timeline::Sink& sink) {
      for (const timeline::GpuEvent& event : gpu_events_) sink.gpu_event(event);
      for (const timeline::ApiCall& call : calls_) sink.api_call(call);
      for (const perfdata::UnfinishedWork& work : unfinished_) sink.unfinished_work(work);
      for (const timeline::Sync& sync : syncs_) sink.sync(sync);
      for (const timeline::Range& call : function_calls_) sink.function_call(call);
      for (const timeline::Range& range : ranges_) sink.range(range);
      return std::move(recording_);
    });
    add_stacks();
    trace_->events.push_back({.name = "cpu-clock", .sample_ns = kSampleNs});
    trace_->thread_names[main.tid_] = "main";
    trace_->thread_names[worker.tid_] = "worker";
    trace_->thread_names[loader.tid_] = "loader";
    for (const Thread* thread : {&main, &worker, &loader})
      trace_->thread_owners[thread->tid_] = {.pid = thread->pid_};
    return *trace_;
  }

 private:
  static constexpr uint32_t kJob = 100, kLoader = 200;
  static constexpr Launch kNoLaunch = {kJob, 0};

  void add_sync(timeline::Sync sync) {
    sync.emitter.pid = kJob;
    syncs_.push_back(sync);
  }

  static symbols::Frame parse_frame(std::string_view text) {
    using Kind = symbols::Frame::Kind;
    if (text.starts_with("[k]")) return {std::string(text.substr(3)), "[kernel]", Kind::kKernel};
    const std::string function(take_until(text, '@'));
    if (function == "[gc]") return {function, "", Kind::kGarbageCollection};
    const std::string file(text.empty() ? "/job/program" : take_until(text, ':'));
    return {function, file, file.ends_with(".py") ? Kind::kPython : Kind::kNative,
            to_number<uint32_t>(text).value_or(0)};
  }

  symbols::StackId parse_stack(std::string_view text) {
    symbols::StackId stack = symbols::kNoStack;
    while (!text.empty())
      stack = stacks_.push(stack, stacks_.frame_id(parse_frame(take_until(text, ';'))));
    return stack;
  }

  symbols::StackId copy_into_trace(symbols::StackId stack) {
    if (stack == symbols::kNoStack) return stack;
    const symbols::StackId caller = copy_into_trace(stacks_.caller(stack));
    return trace_->stacks.push(caller, trace_->stacks.frame_id(stacks_.top(stack)));
  }

  // A Sink takes stacks only as perf's raw samples, which need binaries to be named. So everything
  // that has a stack is put straight into the finished trace.
  void add_stacks() {
    for (timeline::CpuSample& sample : samples_) sample.stack = copy_into_trace(sample.stack);
    std::sort(samples_.begin(), samples_.end());
    trace_->samples = samples_;

    for (timeline::SchedTransition& transition : transitions_)
      transition.stack = copy_into_trace(transition.stack);
    std::sort(transitions_.begin(), transitions_.end());
    trace_->transitions = transitions_;

    call_slices_.assign(trace_->calls.begin(), trace_->calls.end());
    for (timeline::ThreadSlice& call : call_slices_) {
      call.stack_slot = static_cast<uint32_t>(trace_->slot_stacks.size());
      trace_->slot_stacks.push_back(copy_into_trace(call_stacks_[call.correlation - 1]));
    }
    trace_->calls = call_slices_;
  }

  timeline::Recording recording_;
  symbols::Stacks stacks_;
  std::vector<timeline::GpuEvent> gpu_events_;
  std::vector<timeline::ApiCall> calls_;  // Their correlation ids count up from 1.
  std::vector<perfdata::UnfinishedWork> unfinished_;
  std::vector<timeline::Sync> syncs_;
  std::vector<symbols::StackId> call_stacks_;
  std::vector<timeline::Range> function_calls_, ranges_;
  std::vector<timeline::CpuSample> samples_;
  std::vector<timeline::SchedTransition> transitions_;
  std::vector<timeline::ThreadSlice> call_slices_;
  std::unique_ptr<timeline::Trace> trace_;
};

}  // namespace weave::test
