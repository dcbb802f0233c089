// The parts of Perfetto's trace format that we write. Each message has an enum of its fields, with
// the names and numbers of the .proto files under protos/perfetto/trace in Perfetto's source.
#pragma once

#include <cstdint>
#include <protozero/types.hpp>

namespace weave::exporters::perfetto {

using Field = protozero::pbf_tag_type;

// trace.proto
enum class Trace : Field { kPacket = 1 };

// trace_packet.proto
enum class TracePacket : Field {
  kTimestamp = 8,
  kTrustedPacketSequenceId = 10,
  kTrackEvent = 11,
  kInternedData = 12,
  kSequenceFlags = 13,
  kTrackDescriptor = 60,
  kPerfSample = 66,
  kFirstPacketOnSequence = 87,
};
enum SequenceFlags : uint32_t { kSeqIncrementalStateCleared = 1, kSeqNeedsIncrementalState = 2 };

// track_event/track_event.proto
enum class TrackEvent : Field {
  kType = 9,
  kNameIid = 10,
  kTrackUuid = 11,
  kDoubleCounterValue = 44,
  kFlowIds = 47,
  kTerminatingFlowIds = 48,
};
enum TrackEventType : int32_t {
  kTypeSliceBegin = 1,
  kTypeSliceEnd = 2,
  kTypeInstant = 3,
  kTypeCounter = 4,
};
enum class EventName : Field { kIid = 1, kName = 2 };

// track_event/*_descriptor.proto
enum class TrackDescriptor : Field {
  kUuid = 1,
  kName = 2,
  kProcess = 3,
  kThread = 4,
  kParentUuid = 5,
  kCounter = 8,
};
enum class ProcessDescriptor : Field { kPid = 1, kProcessName = 6 };
enum class ThreadDescriptor : Field { kPid = 1, kTid = 2, kThreadName = 5 };
enum class CounterDescriptor : Field { kUnitName = 6 };

// interned_data/interned_data.proto
enum class InternedData : Field {
  kEventNames = 2,
  kFunctionNames = 5,
  kFrames = 6,
  kCallstacks = 7,
  kBuildIds = 16,
  kMappingPaths = 17,
  kMappings = 19,
};

// profiling/profile_common.proto
enum class InternedString : Field { kIid = 1, kStr = 2 };
enum class Mapping : Field { kIid = 1, kBuildId = 2, kPathStringIds = 7 };
enum class Frame : Field { kIid = 1, kFunctionNameId = 2, kMappingId = 3, kRelPc = 4 };
enum class Callstack : Field { kIid = 1, kFrameIds = 2 };

// profiling/profile_packet.proto
enum class PerfSample : Field { kPid = 2, kTid = 3, kCallstackIid = 4, kCpuMode = 5 };
enum CpuMode : int32_t { kModeKernel = 1, kModeUser = 2 };

}  // namespace weave::exporters::perfetto
