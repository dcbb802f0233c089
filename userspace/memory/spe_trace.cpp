#include "memory/spe_trace.h"

#include <utility>

namespace weave::memory {
namespace {

using perfdata::Cursor;
using perfdata::Record;

constexpr uint32_t kTraceTypeSpe = 4;  // In perf's AUXTRACE_INFO record.

// The terms pa_enable and min_latency of the kernel's arm_spe PMU.
constexpr uint64_t kPhysicalAddressesInConfig = 1 << 1;
constexpr uint64_t kMinLatencyInConfig2 = 0xfff;

}  // namespace

SpeTrace::SpeTrace(perfdata::Reader& reader, bool needs_threads, OnSample on_sample)
    : reader_(reader), needs_threads_(needs_threads), on_sample_(std::move(on_sample)) {
  reader.watch_traces([this](const Record& record, Bytes data) { add_trace_record(record, data); });
}

// perf puts the event that has a trace before all others.
const perfdata::Event* SpeTrace::event() const {
  const auto& events = reader_.meta().events();
  return is_spe_ && !events.empty() ? &events.front() : nullptr;
}

bool SpeTrace::has_physical_addresses() const {
  return event() != nullptr && (event()->attr.config & kPhysicalAddressesInConfig) != 0;
}

bool SpeTrace::has_latency_threshold() const {
  return event() != nullptr && (event()->attr.config2 & kMinLatencyInConfig2) != 0;
}

// This is the sum that linux/perf_event.h gives for cap_user_time_zero and cap_user_time_short.
uint64_t SpeTrace::Clock::to_time(uint64_t ticks) const {
  ticks = first_ticks + ((ticks - first_ticks) & ticks_mask);
  const uint64_t remainder = ticks & ((uint64_t{1} << shift) - 1);
  return zero + (ticks >> shift) * multiplier + (remainder * multiplier >> shift);
}

void SpeTrace::set_clock(Cursor in) {
  Clock clock = {.shift = in.u64(),
                 .multiplier = in.u64(),
                 .zero = in.u64(),
                 .first_ticks = 0,
                 .ticks_mask = UINT64_MAX};
  if (!in.ok() || clock.shift >= 64) return;
  // An older perf's record ends here.
  const uint64_t first_ticks = in.u64();
  const uint64_t ticks_mask = in.u64();
  in.read<uint8_t>();  // cap_user_time_zero
  if (const bool is_short = in.read<uint8_t>() != 0; is_short) {
    clock.first_ticks = first_ticks;
    clock.ticks_mask = ticks_mask;
  }
  clock_ = clock;
}

void SpeTrace::add_trace_record(const Record& record, Bytes data) {
  Cursor in(record.body);
  if (record.type == perfdata::kRecordTimeConv) {
    set_clock(in);
  } else if (record.type == perfdata::kRecordAuxtraceInfo) {
    is_spe_ = in.u32() == kTraceTypeSpe;
  } else if (has_physical_addresses()) {
    in.take(3 * sizeof(uint64_t) + sizeof(uint32_t));  // size, offset, reference and idx
    const uint32_t tid = in.u32();
    const uint32_t cpu = in.u32();
    malformed_ += decode_spe(data, [&](const SpeAccess& access) { add_access(access, cpu, tid); });
  }
}

void SpeTrace::add_access(const SpeAccess& access, uint32_t cpu, uint32_t tid) {
  if (!needs_threads_) return deliver(access, /*time=*/0, kUnknown);
  // With -k, the other records are on a clock to which the ticks cannot be converted.
  if (!access.ticks || !clock_ || event()->attr.use_clockid) {
    throw Error(
        "--sort, --time and --interval need the times of SPE's samples, which {} lacks. Record "
        "with ts_enable=1, and without -k.",
        reader_.name());
  }
  // A trace belongs either to one CPU or, with --per-thread, to one thread.
  moments_.add({.time = clock_->to_time(*access.ticks),
                .cpu = cpu,
                .tid = cpu == kUnknown ? tid : kUnknown,
                .access = access});
}

void SpeTrace::add_other(const Record& record) {
  if (!is_spe_) return;
  Cursor in(record.body);
  if (record.type == PERF_RECORD_AUX) {
    in.take(2 * sizeof(uint64_t));  // offset and size
    const uint64_t flags = in.u64();
    if ((flags & PERF_AUX_FLAG_TRUNCATED) != 0) ++overflows_;
    if ((flags & PERF_AUX_FLAG_COLLISION) != 0) ++collisions_;
  }
  if (!needs_threads_) return;

  const bool is_switch_in =
      (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE) &&
      (record.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0;
  if (is_switch_in || record.type == PERF_RECORD_ITRACE_START) {
    const perfdata::SampleId id = parse_sample_id(record, reader_.meta());
    pid_of_tid_[id.tid] = id.pid;
    moments_.add({.time = id.time, .cpu = id.cpu, .tid = id.tid, .access = std::nullopt});
  } else if (record.type == PERF_RECORD_COMM) {
    const uint32_t pid = in.u32();
    pid_of_tid_[in.u32()] = pid;
  }
}

void SpeTrace::finish() {
  std::unordered_map<uint32_t, uint32_t> tid_on_cpu;
  moments_.drain([&](const Moment& moment) {
    if (!moment.access) {
      tid_on_cpu[moment.cpu] = moment.tid;
      return;
    }
    // The hardware's tid is exact, but in a container it is not the one that the recording uses.
    uint32_t tid = moment.tid;
    if (moment.access->tid && pid_of_tid_.contains(*moment.access->tid)) {
      tid = *moment.access->tid;
    } else if (const auto running = tid_on_cpu.find(moment.cpu); running != tid_on_cpu.end()) {
      tid = running->second;
    }
    deliver(*moment.access, moment.time, tid);
  });
}

void SpeTrace::deliver(const SpeAccess& access, uint64_t time, uint32_t tid) const {
  const auto pid = pid_of_tid_.find(tid);
  perfdata::Sample sample;
  sample.ip = access.ip;
  sample.pid = pid != pid_of_tid_.end() ? pid->second : kUnknown;
  sample.tid = tid;
  sample.time = time;
  sample.phys_addr = access.physical_address;
  // A store is complete once it is buffered, so its latency says nothing of the memory.
  sample.weight = access.is_store ? 0 : access.latency;
  on_sample_(*event(), sample, access.in_kernel);
}

void SpeTrace::explain(std::vector<perfdata::Loss>& losses, Warnings& warnings) const {
  if (event() == nullptr) return;
  const auto add = [&](uint64_t count, const char* cause, const char* warning) {
    if (count == 0) return;
    losses.push_back({.stream = reader_.meta().name_of(*event()), .cause = cause, .count = count});
    warnings.push_back(fmt::format(fmt::runtime(warning), count));
  };
  add(malformed_, "malformed samples", "{} of SPE's samples are malformed, and are left out");
  add(overflows_, "the trace's buffer was full (count of times)",
      "SPE's buffer was full {} times, so samples were lost. Record with a larger -c, or with a "
      "larger buffer, such as -m ,64M.");
  add(collisions_, "samples collided (count of buffers)",
      "in {} of SPE's buffers, the hardware dropped samples that were due before the last had "
      "ended, so slow memory may be understated. Record with a larger -c.");
}

}  // namespace weave::memory
