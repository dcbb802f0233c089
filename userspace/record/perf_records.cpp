#include "record/perf_records.h"

#include <optional>
#include <utility>
#include <vector>

#include "base/schema.h"
#include "perfdata/encoding.h"
#include "perfdata/tasks.h"
#include "record/process_snapshot.h"
#include "record/recording_file.h"
#include "record/stack_resolver.h"

namespace weave::record {
namespace {

using perfdata::as_bytes;
using perfdata::as_text;
using perfdata::put;
using perfdata::Record;
using perfdata::Sample;

constexpr uint32_t kRecordFinishedInit = 82;

bool has_stack_copies(const perf_event_attr& attr) {
  return (attr.sample_type & PERF_SAMPLE_STACK_USER) != 0 &&
         (attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
}

// A sample that waits to be unwound. Its body is divided where the user's frames are to go in.
struct CopiedSample {
  uint16_t misc;
  uint32_t pid;
  uint64_t register_mask;
  std::string before_chain;  // This leaves out the chain's length.
  std::string kernel_chain;
  std::string after_chain;  // This leaves out the registers and the copy.
  std::string registers;
  std::string stack_copy;

  std::string encode(const CallStack& user_stack) const {
    std::string chain = kernel_chain;
    if (!user_stack.frames.empty()) {
      put(chain, uint64_t{PERF_CONTEXT_USER});
      chain += as_text(std::as_bytes(std::span(user_stack.frames)));
      if (user_stack.truncated) put(chain, uint64_t{0});
    }
    std::string body = before_chain;
    put(body, uint64_t{chain.size() / sizeof(uint64_t)});
    body += chain + after_chain;

    std::string record;
    put(record,
        perf_event_header{.type = PERF_RECORD_SAMPLE,
                          .misc = misc,
                          .size = static_cast<uint16_t>(sizeof(perf_event_header) + body.size())});
    return record + body;
  }
};

std::string text_between(const std::byte* start, const std::byte* end) {
  return std::string(as_text({start, end}));
}

}  // namespace

PerfRecords::PerfRecords(const perfdata::Metadata& meta, size_t unwound_events, RecordingFile& file,
                         StackResolver& resolver, ProcessSnapshots& snapshots)
    : meta_(meta),
      unwound_events_(unwound_events),
      file_(file),
      resolver_(resolver),
      snapshots_(snapshots) {
  for (const auto& [id, format] : perfdata::parse_tracepoints(meta.tracing_data)) {
    if (format.name.ends_with(kSchema[WEAVE_STREAM_STACK].event))
      frames_fields_[id] = format["frames"];
  }
}

void PerfRecords::describe_call_chains(size_t unwound_events,
                                       perfdata::FileDescription& description) {
  for (size_t i = 0; i < std::min(unwound_events, description.events.size()); ++i) {
    perf_event_attr& attr = description.events[i].attr;
    if (!has_stack_copies(attr)) continue;
    attr.sample_type &= ~uint64_t{PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER};
    attr.sample_regs_user = 0;
    attr.sample_stack_user = 0;
    attr.exclude_callchain_user = 0;
    attr.config1 = perfdata::kWrittenByRecorder;
  }
}

void PerfRecords::add(const Record& record, std::string_view bytes) {
  switch (record.type) {
    case PERF_RECORD_SAMPLE:
      return add_sample(record, bytes);
    case perfdata::kRecordFinishedRound:  // We hold records back, so the file has its own rounds.
    case kRecordFinishedInit:             // An older perf refuses a file that has this.
      return;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      if (parse_sample_id(record, meta_).time >= first_time_) file_.add_record(bytes);
      return;
    case PERF_RECORD_EXIT:
      if (const perfdata::SampleId id = parse_sample_id(record, meta_); id.pid == id.tid)
        resolver_.note_exit(id.pid, id.time);
      return file_.add_record(bytes);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
      return add_task_change(record, bytes);
    default:
      file_.add_record(bytes);
  }
}

void PerfRecords::add_task_change(const Record& record, std::string_view bytes) {
  // The records that perf makes up have no time. Its maps of the kernel are among them.
  if (drops_listed_processes_ && !in_kernel(record) && parse_sample_id(record, meta_).time == 0)
    return;
  std::optional<perfdata::TaskChange> change = parse_task_change(record, meta_);
  if (change && change->kind == perfdata::TaskChange::Kind::kMap && change->file.inode != 0) {
    file_.add_record(snapshots_.add_build_id(bytes, *change));
  } else {
    file_.add_record(bytes);
  }
  if (change) resolver_.add_change(std::move(*change));
}

void PerfRecords::add_sample(const Record& record, std::string_view bytes) {
  const perfdata::Event* event = meta_.event_of_sample(record.body);
  Sample sample;
  // A report counts the samples that it cannot read.
  if (event == nullptr || !parse_sample(record.body, event->attr, sample))
    return file_.add_record(bytes);
  if (sample.time != 0 && sample.time < first_time_) return;

  const bool is_tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT;
  if (is_tracepoint && frames_fields_.contains(event->attr.config)) {
    resolver_.add_definition(sample.pid, sample.time,
                             frames_fields_[event->attr.config].text(sample.raw));
  }
  if (!is_tracepoint || !sample.callchain.empty()) note_addresses(sample, in_kernel(record));
  if (event->index < unwound_events_ && has_stack_copies(event->attr)) {
    unwind_later(record, sample, event->attr);
  } else {
    file_.add_record(bytes);
  }
}

// A report looks a return address up one byte earlier, so both addresses need their names.
void PerfRecords::note_addresses(const Sample& sample, bool in_kernel) {
  std::vector<uint64_t> user_addresses;
  if (in_kernel) {
    resolver_.note_kernel_address(sample.ip);
  } else {
    user_addresses.push_back(sample.ip);
  }
  for (perfdata::Cursor in(sample.callchain); !in.rest().empty();) {
    const uint64_t entry = in.u64();
    if (entry >= PERF_CONTEXT_MAX) continue;
    if (is_kernel_address(entry)) {
      resolver_.note_kernel_address(entry);
    } else {
      user_addresses.insert(user_addresses.end(), {entry, entry - 1});
    }
  }
  if (user_addresses.empty()) return;
  const size_t bytes = user_addresses.size() * sizeof(uint64_t);
  resolver_.defer(sample.time, bytes,
                  [this, pid = sample.pid, addresses = std::move(user_addresses)] {
                    for (const uint64_t address : addresses)
                      resolver_.note_user_address(pid, address);
                  });
}

void PerfRecords::unwind_later(const Record& record, const Sample& sample,
                               const perf_event_attr& attr) {
  const auto end_of = [](Bytes bytes) { return bytes.data() + bytes.size(); };
  CopiedSample copied = {
      .misc = record.misc,
      .pid = sample.pid,
      .register_mask = attr.sample_regs_user,
      .before_chain = text_between(record.body.data(), sample.callchain.data() - sizeof(uint64_t)),
      .kernel_chain = std::string(as_text(sample.callchain)),
      .after_chain = text_between(end_of(sample.callchain), sample.user_state.data()) +
                     text_between(end_of(sample.user_state), end_of(record.body)),
      .registers = std::string(as_text(sample.registers)),
      .stack_copy = std::string(as_text(sample.stack))};
  resolver_.defer(sample.time, sample.stack.size(), [this, waiting = std::move(copied)] {
    // A wake-up copies only a few bytes, because it needs only the kernel's frames.
    constexpr size_t kLeastUsefulCopy = 16;
    file_.add_record(waiting.encode(waiting.stack_copy.size() < kLeastUsefulCopy
                                        ? CallStack()
                                        : resolver_.unwind(waiting.pid, waiting.register_mask,
                                                           as_bytes(waiting.registers),
                                                           as_bytes(waiting.stack_copy))));
  });
}

}  // namespace weave::record
