// The parts of perf.data that linux/perf_event.h leaves out: perf's own records and features.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>

#include "base/file.h"

namespace weave::perfdata {

inline constexpr uint64_t kMagic = 0x32454c4946524550;  // "PERFILE2"

struct Section {
  uint64_t offset;
  uint64_t size;
};

struct FileHeader {
  uint64_t magic;
  uint64_t size;  // A pipe's header ends here.
  uint64_t attr_size;
  Section attrs;
  Section data;
  Section event_types;
  uint64_t features[4];
};

inline constexpr uint64_t kPipeHeaderSize = 16;

enum UserRecord : uint32_t {
  kRecordAttr = 64,
  kRecordTracingData = 66,
  kRecordBuildId = 67,
  kRecordFinishedRound = 68,
  kRecordAuxtraceInfo = 70,
  kRecordAuxtrace = 71,
  kRecordEventUpdate = 78,
  kRecordTimeConv = 79,
  kRecordFeature = 80,
  kRecordCompressed = 81,
  kRecordCompressed2 = 83,
};

// perf sorts the records that precede one of these by time, once it has read the next one too.
inline constexpr perf_event_header kFinishedRound = {
    .type = kRecordFinishedRound, .misc = 0, .size = sizeof(perf_event_header)};

enum Feature : uint32_t {
  kFeatureTracingData = 1,
  kFeatureBuildId = 2,
  kFeatureHostname = 3,
  kFeatureOsRelease = 4,
  kFeatureVersion = 5,
  kFeatureArch = 6,
  kFeatureCpuCount = 7,
  kFeatureCmdline = 11,
  kFeatureEventDesc = 12,
  kFeaturePmuMappings = 16,
  kFeatureMemTopology = 22,
  kFeatureDirFormat = 24,
  kFeatureCompressed = 27,
  kFeatureClockData = 29,
  kFeaturePmuCaps = 31,
};

// `perf weave record` puts this in the attr.config1 of each event whose samples it has made or
// changed. In a tracepoint of its own, the samples are in no particular order. In any other event,
// it has unwound the user stacks, and has ended those that it could not finish with a frame of 0.
inline constexpr uint64_t kWrittenByRecorder = 0x6576616577;  // "weave"

inline bool is_written_by_recorder(const perf_event_attr& attr) {
  return attr.config1 == kWrittenByRecorder;
}

// `body` is what follows the record's header. It is valid only while the record is being visited.
struct Record {
  uint32_t type;
  uint16_t misc;
  Bytes body;
};

inline bool in_kernel(const Record& record) {
  return (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

}  // namespace weave::perfdata
