#include "record/job_records.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "emit/adapter_api.h"
#include "perfdata/encoding.h"
#include "record/inner_tids.h"
#include "record/recording_file.h"
#include "record/stack_resolver.h"

namespace weave::record {
namespace {

template <class T>
T field_at(std::string_view packed, size_t offset) {
  return perfdata::load<T>(perfdata::as_bytes(packed).data() + offset);
}

// A record's sample has the time at which its event began. The end of a range is an event itself.
size_t time_offset_of(uint32_t stream) {
  if (stream == WEAVE_STREAM_RANGE_END) return packed_offset_of(stream, "end_ts");
  return std::max(packed_offset_of(stream, "start_ts"), packed_offset_of(stream, "ts"));
}

}  // namespace

JobRecords::JobRecords(uint32_t wanted_streams, RecordingFile& file, StackResolver& resolver,
                       perfdata::SideChunks* side_chunks)
    : wanted_streams_(wanted_streams),
      file_(file),
      resolver_(resolver),
      side_chunks_(side_chunks),
      cpu_count_(static_cast<uint32_t>(sysconf(_SC_NPROCESSORS_CONF))) {
  for (uint32_t stream = 0; stream < WEAVE_NR_STREAMS; ++stream) {
    layouts_[stream] = {.fixed_size = fixed_size_of(stream),
                        .time = time_offset_of(stream),
                        .correlation_id = packed_offset_of(stream, "correlation_id"),
                        .thread_id = packed_offset_of(stream, "thread_id"),
                        .flags = packed_offset_of(stream, "flags")};
  }
}

void JobRecords::add_readings(std::span<const weave_source_record> readings) {
  const auto pid = static_cast<uint32_t>(getpid());
  begin_ring(pid, pid);
  for (weave_source_record reading : readings) {
    reading.ts = file_.clock().to_host_boottime(reading.ts);
    reading.since = file_.clock().to_host_boottime(reading.since);
    char packed[kLargestPacked];
    write(WEAVE_STREAM_SOURCE, pid, 0, std::min<uint64_t>(reading.ts, ring_read_at_),
          {packed, emit::pack_as<weave_source_record>(&reading, ring_read_at_, packed)});
  }
  end_ring(false);
}

void JobRecords::begin_ring(uint32_t pid, uint32_t own_pid) {
  process_ = &processes_[pid];
  process_->pid = pid;
  process_->has_own_namespace = own_pid != pid;
  if (process_->has_own_namespace) process_->tids[own_pid] = pid;
  ring_read_at_ = file_.clock().boottime_now();
  if (side_chunks_ != nullptr) side_chunks_->begin_records(pid);
}

void JobRecords::end_ring(bool is_last) {
  if (side_chunks_ != nullptr) side_chunks_->end_records();
  if (is_last) processes_.erase(process_->pid);
  process_ = nullptr;
}

// A thread that has exited before we could ask /proc is taken for its process's main thread.
uint32_t JobRecords::our_tid(uint32_t tid) {
  if (!process_->has_own_namespace) return tid;
  uint32_t& ours = process_->tids[tid];
  if (ours == 0) ours = find_our_tid(process_->pid, tid);
  if (ours == 0) ours = process_->pid;
  return ours;
}

void JobRecords::add_entry(const RingEntry& entry) {
  constexpr uint32_t kWork = stream_bit(WEAVE_STREAM_DISPATCH) | stream_bit(WEAVE_STREAM_COPY) |
                             stream_bit(WEAVE_STREAM_AMD_DISPATCH) |
                             stream_bit(WEAVE_STREAM_AMD_COPY);
  const uint32_t kept_streams =
      wanted_streams_ & (recording_ ? kAllStreams : kDefinitionStreams | kWork);
  const Layout& layout = layouts_[entry.stream];
  if ((kept_streams & stream_bit(entry.stream)) == 0) return;
  if (entry.packed.size() < layout.fixed_size || entry.packed.size() > kLargestPacked)
    return add_loss(entry.stream, 1, "the record in the ring was malformed");

  // The job could change the ring's bytes while we read them, so we work on a copy.
  char copy[kLargestPacked];
  const std::string_view packed(copy, entry.packed.copy(copy, sizeof copy));
  // Work that was launched before a pause is reported after the pause has begun, and is kept.
  if (!recording_ && (kWork & stream_bit(entry.stream)) != 0 &&
      !process_->launching_threads.spans(field_at<uint64_t>(packed, layout.correlation_id)))
    return;
  const uint64_t emitted = std::min(field_at<uint64_t>(packed, 0), file_.clock().boottime_now());
  const auto began = field_at<uint64_t>(packed, layout.time);
  const uint64_t time = began != 0 ? std::min(began, emitted) : emitted;

  if (layout.thread_id != 0) return add_call(entry, {copy, packed.size()}, time);
  if (entry.stream == WEAVE_STREAM_STACK && !take_definition(packed)) return;
  if (entry.stream == WEAVE_STREAM_FRAME && !take_frame(packed)) return;
  // The runtime reports a device's work from a thread of its own.
  const uint32_t launcher =
      layout.correlation_id == 0
          ? 0
          : process_->launching_threads.find(field_at<uint64_t>(packed, layout.correlation_id));
  write(entry.stream, launcher != 0 ? launcher : our_tid(entry.tid), entry.cpu, time, packed);
}

// The first call from each stack also carries it as a call chain, for stock perf to show.
void JobRecords::add_call(const RingEntry& entry, std::span<char> packed, uint64_t time) {
  const Layout& layout = layouts_[entry.stream];
  const std::string_view fields(packed.data(), packed.size());
  const auto flags = field_at<uint32_t>(fields, layout.flags);
  uint32_t tid = our_tid(entry.tid);
  if ((flags & WEAVE_API_BATCHED) != 0) tid = our_tid(field_at<uint32_t>(fields, layout.thread_id));
  if (process_->has_own_namespace) memcpy(&packed[layout.thread_id], &tid, sizeof tid);
  process_->launching_threads.add(field_at<uint64_t>(fields, layout.correlation_id), tid);
  if (tid != process_->latest_caller) callers_.insert({process_->pid, tid});
  process_->latest_caller = tid;

  auto& unused = process_->unused_stacks;
  const auto stack = unused.find(flags >> WEAVE_API_STACK_ID_SHIFT);
  if (stack == unused.end() || !stack->second.is_complete())
    return write(entry.stream, tid, entry.cpu, time, fields);
  const std::vector<uint64_t>& frames = stack->second.stack().frames;
  write(entry.stream, tid, entry.cpu, time, fields,
        {frames.begin(), std::ranges::find_if(frames, is_named_frame)});
  unused.erase(stack);
}

// Returns false if the stack is defined already. A program repeats it for listeners that come late.
bool JobRecords::take_definition(std::string_view packed) {
  const auto field = [&](std::string_view name) {
    return field_at<uint32_t>(packed, packed_offset_of(WEAVE_STREAM_STACK, name));
  };
  const uint32_t id = field("stack_id");
  bool& is_defined = process_->is_stack_defined[id];
  if (is_defined && file_.has_definition(WEAVE_STREAM_STACK, process_->pid, id)) return false;
  if (is_defined) process_->unused_stacks.erase(id);
  const std::string_view frames =
      perfdata::text_in(perfdata::as_bytes(packed.substr(layouts_[WEAVE_STREAM_STACK].fixed_size)));
  is_defined = process_->unused_stacks[id].add_chunk(field("offset"), field("total"),
                                                     field("flags"), frames);
  const uint64_t emitted = std::min(field_at<uint64_t>(packed, 0), file_.clock().boottime_now());
  resolver_.add_definition(process_->pid, file_.clock().from_boottime(emitted), frames);
  return true;
}

// Returns false if the frame is defined already.
bool JobRecords::take_frame(std::string_view packed) {
  const size_t id_offset = packed_offset_of(WEAVE_STREAM_FRAME, "frame_id");
  const auto id = field_at<uint32_t>(packed, id_offset);
  return process_->defined_frames.insert(id).second ||
         !file_.has_definition(WEAVE_STREAM_FRAME, process_->pid, id);
}

// Writes the record that the process would have emitted, had it been able to. A report takes its
// time for the end of the loss, which may be long after we began to read the ring.
void JobRecords::add_loss(weave_stream stream, uint64_t count, std::string_view cause) {
  if (!recording_ || (wanted_streams_ & stream_bit(stream)) == 0) return;
  weave_dropped_record loss{};
  loss.count = count;
  set_text(loss.stream, kSchema[stream].event);
  cause.copy(loss.cause, sizeof loss.cause - 1);
  char packed[kLargestPacked];
  const uint64_t now = file_.clock().boottime_now();
  write(WEAVE_STREAM_DROPPED, process_->pid, 0, now,
        {packed, emit::pack_as<weave_dropped_record>(&loss, now, packed)});
}

// A stack's definition always goes to the recording, because its time selects the process's maps.
void JobRecords::write(weave_stream stream, uint32_t tid, uint32_t cpu, uint64_t time,
                       std::string_view packed, std::span<const uint64_t> call_chain) {
  if (side_chunks_ != nullptr && (kStackStreams & stream_bit(stream)) == 0)
    return side_chunks_->add_record(static_cast<uint16_t>(stream), tid, packed);
  file_.add_sample({.kind = stream,
                    .pid = process_->pid,
                    .tid = tid,
                    .cpu = cpu < cpu_count_ ? cpu : 0,
                    .time = time,
                    .packed = packed,
                    .call_chain = call_chain});
}

}  // namespace weave::record
