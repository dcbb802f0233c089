// The causes of idle time, and what a recording may lack when the cause is unknown.
//
// To add a cause:
//  1. Add it to Cause and to kCauses, at its place in the order of precedence.
//  2. Say when it applies. For a kind of sleep, add a row to kWaitRules in waits.cpp. For anything
//     else that the launching thread does, see threads.cpp. For the time after the launching call
//     has returned, see Gaps::explain().
//  3. Give it a colour in export/, a row in Documentation/reports.md, and a story in
//     tests/unit/idle_test.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weave::analysis {

// Where several causes apply to one instant, the earlier one wins. Only the kinds of sleep have an
// order of their own, which is that of kWaitRules.
enum class Cause : uint8_t {
  kGraphGap,
  kDeviceDependency,
  kLaunchLatency,
  kCpuStarved,
  kApiCall,
  kDiskWait,
  kNetworkWait,
  kIpcWait,
  kGilWait,
  kLockWait,
  kSleep,
  kGc,
  kHostCompute,
  kUnknown,
};

struct CauseName {
  Cause cause;
  const char* key;     // Its name in tables and in the JSON.
  const char* phrase;  // It completes a finding such as "48 % of that ...".
};

// A Cause is also its index in this table.
inline constexpr CauseName kCauses[] = {
    {Cause::kGraphGap, "graph_gap", "between the nodes of a graph"},
    {Cause::kDeviceDependency, "device_dependency", "waiting for work that its queue depends on"},
    {Cause::kLaunchLatency, "launch_latency", "between a launch and its start"},
    {Cause::kCpuStarved, "cpu_starved", "waiting for a CPU"},
    {Cause::kApiCall, "api_call", "inside the GPU runtime"},
    {Cause::kDiskWait, "disk_wait", "waiting for the disk"},
    {Cause::kNetworkWait, "network_wait", "waiting for the network"},
    {Cause::kIpcWait, "ipc_wait", "waiting on a pipe, a local socket or a child"},
    {Cause::kGilWait, "gil_wait", "waiting for the GIL"},
    {Cause::kLockWait, "lock_wait", "waiting for a lock"},
    {Cause::kSleep, "sleep", "asleep"},
    {Cause::kGc, "gc", "collecting garbage"},
    {Cause::kHostCompute, "host_compute", "computing on the host"},
    {Cause::kUnknown, "unknown", "for a cause that the recording cannot show"},
};

constexpr bool has_each_cause_at_its_index() {
  size_t index = 0;
  for (const CauseName& row : kCauses) {
    if (static_cast<size_t>(row.cause) != index++) return false;
  }
  return index == static_cast<size_t>(Cause::kUnknown) + 1;
}
static_assert(has_each_cause_at_its_index(), "kCauses must list every Cause, in the same order");

constexpr const char* key_of(Cause cause) { return kCauses[static_cast<size_t>(cause)].key; }

constexpr bool is_computing(Cause cause) {
  return cause == Cause::kHostCompute || cause == Cause::kGc;
}
constexpr bool is_awake(Cause cause) { return is_computing(cause) || cause == Cause::kCpuStarved; }

// Why the cause of some time is unknown.
enum class MissingData : uint8_t {
  kNothing,          // The cause is known.
  kLaunchCall,       // The call that launched the next GPU slice was not recorded.
  kContextSwitches,  // The recording does not show when the thread ran.
  kKernelStack,      // The thread slept, and has no stack with named kernel functions.
  kLibcCall,     // An import's thread slept outside libc, or in a call that may wait for anything.
  kWakerStack,   // The thread slept in a poll, and its waker has no such stack.
  kWaitRule,     // The thread slept, and no row of kWaitRules fits its stack.
  kNoThread,     // The thread had not started or had ended, and its parent was not recorded.
  kLostRecords,  // Records were lost at that time.
  kPausedRecording,   // The user had paused the recording at that time.
  kStatesInAnImport,  // Most profilers do not record whether a thread ran or slept.
};

// Tells the user what is missing, and how to record it.
constexpr const char* remedy_for(MissingData missing) {
  switch (missing) {
    case MissingData::kNothing:
      break;
    case MissingData::kLaunchCall:
      return "the launching calls are not in the recording; record the API events too";
    case MissingData::kContextSwitches:
      return "the recording has no context switches of the launching thread; use 'sudo perf weave "
             "record', or add --switch-events -e sched:sched_switch --call-graph dwarf to perf "
             "record";
    case MissingData::kKernelStack:
      return "the thread slept, but no named kernel stack says on what; use 'sudo perf weave "
             "record' with its default --call-graph";
    case MissingData::kLibcCall:
      return "the thread was off its CPU, and not in a call of libc that tells why; 'sudo perf "
             "weave record' shows the kernel's side";
    case MissingData::kWakerStack:
      return "the thread was in a poll, and its waker was not recorded; record as root, with "
             "--process.bpf or -a";
    case MissingData::kWaitRule:
      return "the thread slept in a part of the kernel that we do not class; the idle flame graph "
             "shows which";
    case MissingData::kNoThread:
      return "the launching process had not started or had ended, and its parent was not recorded";
    case MissingData::kLostRecords:
      return "records were lost there; the list of losses says why";
    case MissingData::kPausedRecording:
      return "the recording was paused there";
    case MissingData::kStatesInAnImport:
      return "an imported trace does not show whether a thread ran or waited; 'sudo perf weave "
             "record' does";
  }
  return "";
}

}  // namespace weave::analysis
