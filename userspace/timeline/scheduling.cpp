#include "timeline/scheduling.h"

#include <algorithm>

namespace weave::timeline {
namespace {

using ThreadKind = ThreadEvent::Kind;
using perfdata::Sample;

// How far back a loss is taken to reach where records do not name their CPU.
constexpr uint64_t kUnknownLossNs = 100'000'000;

}  // namespace

Decoder Scheduling::decoder_for(const perfdata::Tracepoint& f) {
  if (f.system != "sched") return {};
  if (f.name == "sched_switch") return switch_decoder(f);
  const bool has_waking = std::ranges::any_of(meta_.events(), [&](const perfdata::Event& event) {
    return meta_.name_of(event).starts_with("sched:sched_waking");
  });
  // sched_wakeup may fire on another CPU than the waker's.
  return f.name == "sched_waking" || (f.name == "sched_wakeup" && !has_waking) ? wake_decoder(f)
                                                                               : Decoder();
}

Decoder Scheduling::switch_decoder(const perfdata::Tracepoint& f) {
  const bool has_records = std::ranges::any_of(
      meta_.events(), [](const perfdata::Event& event) { return event.attr.context_switch != 0; });
  return [this, has_records, own = f["prev_pid"], state = f["prev_state"],
          next = f["next_pid"]](const Sample& sample) {
    if (own.u32(sample.raw) != sample.tid) recording_.tids[own.u32(sample.raw)] = sample.tid;
    const bool sleeps = (state.number(sample.raw) & 0xff) != 0;
    if (sleeps || !has_records)
      sink_.thread_event({sleeps ? ThreadKind::kBlocked : ThreadKind::kPreempted, sample.time,
                          sample.pid, sample.tid, 0, &sample});
    if (!has_records)
      sink_.thread_event({.kind = ThreadKind::kIn,
                          .time = sample.time,
                          .pid = 0,
                          .tid = next.u32(sample.raw),
                          .by_kernel_id = true});
  };
}

Decoder Scheduling::wake_decoder(const perfdata::Tracepoint& f) {
  return [this, woken = f["pid"], flags = f["common_flags"],
          is_late = f.name == "sched_wakeup"](const Sample& sample) {
    constexpr uint64_t kHardOrNmi = 0x08 | 0x40, kSoft = 0x10;
    using Context = ThreadEvent::Context;
    const uint64_t bits = flags.number(sample.raw);
    const Context context = (bits & kHardOrNmi) != 0 || is_late ? Context::kInterrupt
                            : (bits & kSoft) != 0               ? Context::kSoftInterrupt
                                                                : Context::kTask;
    sink_.thread_event({ThreadKind::kWakes, sample.time, sample.pid, sample.tid,
                        woken.u32(sample.raw), &sample, context});
  };
}

void Scheduling::take(const perfdata::Record& record) {
  const bool is_switch =
      record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE;
  if (!is_switch && record.type != PERF_RECORD_LOST) return;
  const perfdata::SampleId id = parse_sample_id(record, meta_);
  if (id.time == 0) return;
  if (is_switch) {
    const ThreadKind kind = (record.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0 ? ThreadKind::kIn
                            : (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0
                                ? ThreadKind::kPreempted
                                : ThreadKind::kOut;
    sink_.thread_event({kind, id.time, id.pid, id.tid});
  } else {
    const bool by_cpu = id.event != nullptr && (id.event->attr.sample_type & PERF_SAMPLE_CPU) != 0;
    const uint64_t latest = by_cpu ? latest_[id.cpu % latest_.size()] : 0;
    recording_.lost_times.emplace_back(
        latest != 0 ? std::min(latest, id.time) : id.time - std::min(id.time, kUnknownLossNs),
        id.time);
  }
  note_time(id.cpu, id.time);
}

}  // namespace weave::timeline
