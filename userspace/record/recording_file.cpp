#include "record/recording_file.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "perfdata/encoding.h"

namespace weave::record {
namespace {

using perfdata::put;

// This is longer than any record waits for its stack to be unwound.
constexpr uint64_t kRoundNs = 2'000'000'000;

// Adds the facts that stock perf needs, if it was not there to save them itself.
void add_host(perfdata::FileDescription& description) {
  if (description.features.contains(perfdata::kFeatureHostname)) return;
  utsname host{};
  uname(&host);
  perfdata::put_counted_text(description.features[perfdata::kFeatureHostname], host.nodename);
  perfdata::put_counted_text(description.features[perfdata::kFeatureOsRelease], host.release);
  perfdata::put_counted_text(description.features[perfdata::kFeatureArch], host.machine);
  for (const int which : {_SC_NPROCESSORS_CONF, _SC_NPROCESSORS_ONLN})
    put(description.features[perfdata::kFeatureCpuCount], static_cast<uint32_t>(sysconf(which)));
}

}  // namespace

RecordingFile::RecordingFile(perfdata::FileDescription& description, const Options& options,
                             Destination& destination)
    : destination_(destination),
      own_events_(options.own_kinds | 1U << WEAVE_STREAM_SOURCE, description),
      clock_(own_events_.clock()),
      has_rounds_(options.has_rounds),
      round_started_at_(clock_.boottime_now()),
      earliest_time_(round_started_at_) {
  add_host(description);
}

void RecordingFile::add_task_record(uint32_t type, uint16_t misc, std::string_view body,
                                    uint32_t pid, uint32_t tid, uint64_t perf_time) {
  std::string rest(body);
  own_events_.encode_sample_id(pid, tid, std::max(perf_time, clock_.from_boottime(earliest_time_)),
                               rest);
  record_.clear();
  put(record_,
      perf_event_header{.type = type,
                        .misc = misc,
                        .size = static_cast<uint16_t>(sizeof(perf_event_header) + rest.size())});
  add_record(record_ += rest);
}

void RecordingFile::add_sample(OwnSample sample) {
  sample.time = std::max(sample.time, earliest_time_);
  record_.clear();
  own_events_.encode(sample, clock_.from_boottime(sample.time), record_);
  add_record(record_);
}

// Stock perf sorts a file as it reads it. At the end of each round, it hands on all records up to
// the latest time of the round before, and it complains of any older one that comes afterwards. So
// a record that reaches us seconds late, as that of a long kernel does, gets the earliest time that
// is still allowed. Its fields keep the true times.
void RecordingFile::end_round_if_due() {
  const uint64_t now = clock_.boottime_now();
  if (!has_rounds_ || now - round_started_at_ < kRoundNs) return;
  earliest_time_ = std::exchange(round_started_at_, now);
  record_.clear();
  put(record_, perfdata::kFinishedRound);
  add_record(record_);
}

void RecordingFile::flush() {
  clock_.compare_clocks();
  end_round_if_due();
  destination_.flush();
}

}  // namespace weave::record
