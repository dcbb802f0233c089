// Passes perf's records on to the recording. On the way, it turns the copies of user stacks that we
// asked perf for into call chains, so that the recording holds none of the job's memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "perfdata/sample.h"
#include "perfdata/tracepoints.h"
#include "perfdata/writer.h"

namespace weave::record {

class ProcessSnapshots;
class RecordingFile;
class StackResolver;

class PerfRecords {
 public:
  // The copies in the first `unwound_events` of perf's events are replaced.
  PerfRecords(const perfdata::Metadata& meta, size_t unwound_events, RecordingFile& file,
              StackResolver& resolver, ProcessSnapshots& snapshots);

  // Makes the description say what the samples of those events will hold.
  static void describe_call_chains(size_t unwound_events, perfdata::FileDescription& description);

  // perf starts with its events enabled, so what it saw before this time is left out.
  void keep_samples_from(uint64_t perf_time) { first_time_ = std::min(first_time_, perf_time); }

  // For a perf that describes the processes that exist already. It may describe all on the machine,
  // and the command before its exec, so only our own description is kept.
  void drop_listed_processes() { drops_listed_processes_ = true; }

  void add(const perfdata::Record& record, std::string_view bytes);

 private:
  void add_task_change(const perfdata::Record& record, std::string_view bytes);
  void add_sample(const perfdata::Record& record, std::string_view bytes);
  void note_addresses(const perfdata::Sample& sample, bool in_kernel);
  void unwind_later(const perfdata::Record& record, const perfdata::Sample& sample,
                    const perf_event_attr& attr);

  const perfdata::Metadata& meta_;
  size_t unwound_events_;
  RecordingFile& file_;
  StackResolver& resolver_;
  ProcessSnapshots& snapshots_;
  bool drops_listed_processes_ = false;
  uint64_t first_time_ = UINT64_MAX;
  // The field `frames` of the tracepoint that defines stacks, by that tracepoint's id.
  std::map<uint64_t, perfdata::Field> frames_fields_;
};

}  // namespace weave::record
