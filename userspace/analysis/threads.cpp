#include "analysis/threads.h"

namespace weave::analysis {
namespace {

using timeline::kNoStack;
using timeline::Moment;
using timeline::Span;
using ThreadKind = timeline::ThreadEvent::Kind;
using Context = timeline::ThreadEvent::Context;

constexpr uint64_t kNearNs = 50'000'000;

}  // namespace

Threads::Threads(const timeline::Trace& trace) : trace_(trace) {
  Waits waits(trace.stacks);
  for (std::span<const Moment> rest = trace.switches; !rest.empty();) {
    const auto own = timeline::part_with(rest, rest.front().tid, &Moment::tid);
    add_states(own, waits);
    rest = rest.subspan(own.size());
  }
  states_ = state_list_.sorted();

  const Span* outer = nullptr;
  for (const Span& call : trace.calls) {
    if (outer != nullptr && outer->tid == call.tid && call.end <= outer->end) continue;
    outer = &call;
    call_list_.add({static_cast<uint32_t>(outer - trace.calls.data())});
  }
  calls_ = call_list_.sorted();
}

void Threads::add_states(std::span<const Moment> switches, Waits& waits) {
  // A thread that is only ever seen to leave its CPU, as with sched_switch and no -a, shows
  // nothing.
  const auto is_in = [](const Moment& moment) { return moment.kind == ThreadKind::kIn; };
  if (std::ranges::none_of(switches, is_in)) return;

  const uint32_t tid = switches.front().tid;
  const bool ran_first =
      switches.front().kind != ThreadKind::kIn && switches.front().kind != ThreadKind::kWakes;
  State state = {0, tid, kNoStack, 0, 0, ran_first ? State::kRunning : State::kUnknown, {}, {}};
  const auto enter = [&](State::Kind kind, const Moment& at, StackId stack) {
    if (state.kind == State::kBlocked)
      std::tie(state.cause, state.lack) =
          waits.classify(state.stack, at.kind == ThreadKind::kWakes ? at.stack : kNoStack);
    if (at.time > state.start) state_list_.add(state);
    state = {at.time, tid, stack, 0, 0, kind, {}, {}};
  };
  for (const Moment& moment : switches) {
    if (moment.kind == ThreadKind::kIn) {
      enter(State::kRunning, moment, kNoStack);
    } else if (moment.kind != ThreadKind::kWakes) {
      // The record of a switch follows its tracepoint, which has the stack.
      if (state.kind != State::kBlocked || moment.kind == ThreadKind::kBlocked)
        enter(moment.kind == ThreadKind::kPreempted ? State::kRunnable : State::kBlocked, moment,
              moment.stack);
    } else if (state.kind == State::kBlocked) {
      // An interrupt names whichever task it came upon.
      if (moment.context == Context::kTask ||
          (moment.context == Context::kSoftInterrupt && waits.is_loopback_send(moment.stack))) {
        state.waker_pid = static_cast<uint32_t>(moment.value >> 32);
        state.waker_tid = static_cast<uint32_t>(moment.value);
      }
      enter(State::kRunnable, moment, state.stack);
    }
  }
  enter(State::kUnknown, {UINT64_MAX, 0, 0, 0, kNoStack, ThreadKind::kIn, {}, 0}, kNoStack);
}

Threads::Thread& Threads::thread(uint32_t tid) {
  Thread& thread = threads_[{tid, 0}];
  if (thread.lack != Lack::kNothing) return thread;
  thread.states = timeline::part_with(states_, tid, &State::tid);
  thread.calls = timeline::part_with(calls_, tid,
                                     [&](Outermost call) { return trace_.calls[call.index].tid; });
  thread.samples = timeline::part_with(trace_.samples, tid, &Moment::tid);
  thread.contexts = timeline::part_with(trace_.contexts, tid, &Moment::tid);
  const bool imported = std::ranges::all_of(trace_.inputs, &timeline::Input::imported);
  thread.lack = imported ? Lack::kImport : Lack::kSwitches;
  return thread;
}

std::span<const Moment> Threads::samples_in(Thread& thread, Interval time) {
  const size_t first =
      partition_near(thread.samples, thread.sample_hint,
                     [&](const Moment& sample) { return sample.time < time.start; });
  thread.sample_hint = partition_near(thread.samples, first,
                                      [&](const Moment& sample) { return sample.time < time.end; });
  return thread.samples.subspan(first, thread.sample_hint - first);
}

StackId Threads::stack_near(uint32_t tid, uint64_t time) {
  const auto near = samples_in(thread(tid), {time - std::min(time, kNearNs), time + kNearNs});
  const auto distance = [&](const Moment& sample) {
    return std::max(sample.time, time) - std::min(sample.time, time);
  };
  return near.empty() ? kNoStack : std::ranges::min(near, {}, distance).stack;
}

StackId Threads::context_at(uint32_t tid, uint64_t time) {
  if (trace_.contexts.empty()) return kNoStack;
  Thread& own = thread(tid);
  own.context_hint = partition_near(own.contexts, own.context_hint,
                                    [&](const Moment& context) { return context.time <= time; });
  return own.context_hint == 0 ? kNoStack : own.contexts[own.context_hint - 1].stack;
}

void Threads::add_unknown(Thread& thread, Interval time, std::vector<Piece>& pieces) {
  size_t& next = thread.context_hint;
  next = partition_near(thread.contexts, next,
                        [&](const Moment& context) { return context.time <= time.start; });
  for (uint64_t at = time.start; at < time.end; ++next) {
    const uint64_t end =
        next < thread.contexts.size() ? std::min(time.end, thread.contexts[next].time) : time.end;
    pieces.push_back({at, end, Cause::kUnknown,
                      next == 0 ? kNoStack : thread.contexts[next - 1].stack, thread.lack});
    at = end;
  }
}

// The pieces from `first` on are one run, broken only by preemption. Each instant of it goes to its
// nearest sample.
void Threads::name_run(Thread& thread, size_t first, std::vector<Piece>& pieces) {
  if (first == pieces.size()) return;
  std::vector<const Moment*>& samples = clock_samples_;
  samples.clear();
  for (const Moment& sample : samples_in(thread, {pieces[first].start, pieces.back().end})) {
    if (trace_.events[sample.event].sample_ns != 0) samples.push_back(&sample);
  }
  if (samples.empty()) return;

  run_.assign(pieces.begin() + static_cast<ptrdiff_t>(first), pieces.end());
  pieces.resize(first);
  uint64_t spare = trace_.events[samples[0]->event].sample_ns;
  for (const Piece& piece : run_)
    spare -= piece.cause == Cause::kHostCompute ? std::min(spare, piece.end - piece.start) : 0;
  size_t nearest = 0;
  for (Piece piece : run_) {
    if (piece.stack != kNoStack) {
      pieces.push_back(piece);
      continue;
    }
    for (const uint64_t end = piece.end; piece.start < end; piece.start = piece.end) {
      const auto border = [&] {
        return nearest + 1 < samples.size()
                   ? samples[nearest]->time / 2 + samples[nearest + 1]->time / 2
                   : UINT64_MAX;
      };
      while (border() <= piece.start) ++nearest;
      piece.end = std::min(end, border());
      piece.stack = samples[nearest]->stack;
      piece.stands_for = piece.cause == Cause::kHostCompute ? std::exchange(spare, 0) : 0;
      pieces.push_back(piece);
    }
  }
}

// Inside `call`, if that is not null.
void Threads::split_by_state(Thread& thread, Interval time, const Span* call,
                             std::vector<Piece>& pieces) {
  if (time.start >= time.end) return;
  Piece in_call = {time.start, time.end, Cause::kApiCall};
  if (call != nullptr) {
    in_call.call = call->name;
    in_call.stack = trace_.stack_of(*call);
    if (in_call.stack == kNoStack) in_call.stack = context_at(call->tid, call->start);
  }
  if (thread.states.empty())
    return call != nullptr ? pieces.push_back(in_call) : add_unknown(thread, time, pieces);

  size_t& next = thread.state_hint;
  next = partition_near(thread.states, next,
                        [&](const State& state) { return state.start <= time.start; });
  size_t run = pieces.size();
  for (uint64_t at = time.start; at < time.end; ++next) {
    const State& state = thread.states[std::max<size_t>(next, 1) - 1];
    const uint64_t end =
        next < thread.states.size() ? std::min(time.end, thread.states[next].start) : time.end;
    Piece piece = in_call;
    if (state.kind == State::kRunnable) {
      piece = {0, 0, Cause::kCpuStarved, in_call.stack != kNoStack ? in_call.stack : state.stack};
    } else if (call != nullptr) {
      if (piece.stack == kNoStack) piece.stack = state.stack;
    } else if (state.kind == State::kRunning) {
      piece = {0, 0, Cause::kHostCompute};
    } else {
      name_run(thread, run, pieces);
      piece = state.kind == State::kBlocked
                  ? Piece{0,          0,       state.cause,     state.stack,
                          state.lack, kNoCall, state.waker_pid, state.waker_tid}
                  : Piece{0, 0, Cause::kUnknown, kNoStack, thread.lack};
      run = pieces.size() + 1;
    }
    piece.start = std::exchange(at, end);
    piece.end = end;
    pieces.push_back(piece);
  }
  name_run(thread, run, pieces);
}

void Threads::split(uint32_t tid, Interval time, std::vector<Piece>& pieces) {
  Thread& own = thread(tid);
  size_t& next = own.call_hint;
  next = partition_near(own.calls, next,
                        [&](Outermost call) { return trace_.calls[call.index].end <= time.start; });
  uint64_t at = time.start;
  for (; next < own.calls.size() && trace_.calls[own.calls[next].index].start < time.end; ++next) {
    const Span& call = trace_.calls[own.calls[next].index];
    split_by_state(own, {at, call.start}, nullptr, pieces);
    split_by_state(own, {std::max(at, call.start), std::min(call.end, time.end)}, &call, pieces);
    at = call.end;
  }
  split_by_state(own, {at, time.end}, nullptr, pieces);
}

}  // namespace weave::analysis
