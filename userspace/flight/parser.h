// Tells the flight recorder what it must know of each of a recording's records. It goes by the
// recording's own description, so it makes no difference which transport a record came through.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "perfdata/metadata.h"
#include "perfdata/tracepoints.h"
#include "perfdata/writer.h"

namespace weave::flight {

// What a record is, as far as that decides how long it must be kept.
enum class Role : uint8_t {
  kEvent,  // It matters only if it lies in the window.
  kLoss,
  kRangeBegin,
  kRangeEnd,
  kMark,
  kCall,
  kWork,  // A kernel, a copy or a fill.

  // Each of these holds until the next of its kind.
  kThreadState,
  kReading,  // Of a source of counters.
  kLevel,    // A gauge of the job's, or whether the recording is paused.

  // Other records refer to these by id.
  kStack,
  kFrame,
  kKernelName,
  kDevice,
  kGraphNode,

  kMap,
  kThreadName,
  kExec,
  kFork,
  kExit,
  kSetup,  // It describes the recording or the machine, and has no time.
  kTotal,  // It sums up the whole run, and so is true of no window.
};

constexpr bool is_definition(Role role) { return role >= Role::kStack && role <= Role::kGraphNode; }
constexpr bool is_about_task(Role role) { return role >= Role::kMap && role <= Role::kExit; }

// Times are on the host's CLOCK_BOOTTIME. The views point into the record.
struct ParsedRecord {
  Role role = Role::kEvent;
  std::string_view bytes = {};
  uint32_t event = 0;  // It is the same for records of one tracepoint, or of one other type.
  uint32_t pid = 0;    // For a reading, this is the process that it is about, or 0.
  uint32_t tid = 0;
  uint64_t start = 0, end = 0;
  // The correlation id of a call or of work, the id that is defined, the address of a map, a hash
  // of a series' names, or the parent's pid in a fork.
  uint64_t id = 0;
  // Tells apart records with one id: the offset of a definition's chunk, or a hash of what is
  // mapped.
  uint32_t variant = 0;
  uint32_t agent = 0;
  uint32_t stack_ids[2] = {};
  std::string_view name = {};  // Of a call, a range or a mark. A device has its identity here.
  bool ends_thread = false;    // A poll found that the thread has exited.
};

// Its methods may be called from several threads.
class Parser {
 public:
  explicit Parser(const perfdata::FileDescription& description);

  // `perf_clock_offset` is perf's clock minus CLOCK_BOOTTIME.
  ParsedRecord parse(std::string_view bytes, uint64_t perf_clock_offset) const;

  // Makes one of our samples seem to have been emitted at that time. Its other fields keep the true
  // times. Any other record stays as it is.
  void move_to(std::string& bytes, uint64_t time) const;
  // Makes a source's reading the first of its series.
  void make_baseline(std::string& bytes) const;

 private:
  // Fields that a tracepoint lacks read as 0.
  struct Layout {
    Role role = Role::kEvent;
    perfdata::Field emitted, start, end, id, offset, agent, flags, name;
    perfdata::Field stack_id, waker_stack_id, state, kind, source, instance, device;
  };

  static Layout layout_of(const perfdata::Tracepoint& format);
  void parse_sample(Bytes body, uint64_t perf_clock_offset, ParsedRecord& record) const;
  static void parse_series(const Layout& layout, Bytes raw, ParsedRecord& record);
  void parse_other(const perfdata::Record& other, uint64_t perf_clock_offset,
                   ParsedRecord& record) const;

  perfdata::Metadata meta_;
  std::vector<Layout> layouts_;  // By the event's index.
};

}  // namespace weave::flight
