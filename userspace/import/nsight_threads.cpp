#include "import/nsight_threads.h"

#include <algorithm>

#include "base/distribution.h"
#include "base/flat_map.h"

namespace weave::importers {
namespace {

using symbols::Frame;
using symbols::kNoStack;
using symbols::StackId;
using timeline::SchedKind;

// A row with no cycles was taken at a context switch, and stands for no CPU time.
std::string timed_samples_in(const Database& database) {
  return database.has_column("COMPOSITE_EVENTS", "cpuCycles")
             ? "COMPOSITE_EVENTS WHERE cpuCycles IS NOT 0"
             : "COMPOSITE_EVENTS";
}

// The export does not say how often it sampled. A busy thread's samples are one period apart.
uint64_t estimate_period(Database& database) {
  constexpr uint64_t kDefaultPeriodNs = 1'000'000, kLongestPeriodNs = 10'000'000;
  Distribution distances;
  FlatMap<uint64_t> latest_by_thread;
  Query row = database.select("COMPOSITE_EVENTS", "SELECT start, globalTid FROM {} LIMIT 100000",
                              timed_samples_in(database));
  while (row.next()) {
    const uint64_t distance =
        row.time(0) - std::exchange(latest_by_thread[{row.number(1), 0}], row.time(0));
    if (distance > 0 && distance <= kLongestPeriodNs) distances.add(distance);
  }
  return distances.count() > 0 ? distances.percentile(50) : kDefaultPeriodNs;
}

void read_samples(Database& database, Importer& importer) {
  const uint64_t period = estimate_period(database);
  const Callchains callchains(database, "SAMPLING_CALLCHAINS", importer.stacks());
  Query row = database.select("COMPOSITE_EVENTS", "SELECT start, globalTid, id FROM {}",
                              timed_samples_in(database));
  while (row.next()) {
    importer.add_sample({.time = row.time(0),
                         .pid = pid_in(row.number(1)),
                         .tid = tid_in(row.number(1)),
                         .period = period,
                         .stack_id = callchains.stack_of(row.id(2))});
  }
}

// Nsight traces the calls of libc that can block. They tell what a sleeping thread waited for.
class BlockingCalls {
 public:
  BlockingCalls(Database& database, symbols::Stacks& stacks)
      : stacks_(stacks),
        callchains_(database, "OSRT_CALLCHAINS", stacks),
        row_(database.select("OSRT_API",
                             R"(SELECT globalTid, start, "end", value, {} FROM OSRT_API
                                JOIN StringIds ON StringIds.id = nameId ORDER BY globalTid, start)",
                             database.column_or_null("OSRT_API", "callchainId"))),
        has_row_(row_.next()) {}

  // The stack of the call that the thread was in. Outside any, it is one nameless frame. Ask in
  // order of thread and of time.
  StackId stack_at(int64_t thread, int64_t time) {
    while (has_row_ && std::pair(row_.integer(0), row_.integer(2)) < std::pair(thread, time))
      has_row_ = row_.next();
    if (!has_row_ || row_.integer(0) != thread || row_.integer(1) > time)
      return stacks_.push(kNoStack, stacks_.frame_id({"", symbols::kLibcCallFile}));
    const StackId caller = row_.is_null(4) ? kNoStack : callchains_.stack_of(row_.id(4));
    return stacks_.push(caller,
                        stacks_.frame_id({std::string(row_.text(3)), symbols::kLibcCallFile}));
  }

 private:
  symbols::Stacks& stacks_;
  Callchains callchains_;
  Query row_;
  bool has_row_;
};

// The state is mostly 0, for unknown. A thread is then taken to sleep, for a cause that only a
// blocking call can tell.
SchedKind kind_of_switch_out(int64_t state) {
  constexpr int64_t kRunning = 1, kTerminated = 5;
  if (state == kRunning) return SchedKind::kPreempted;
  return state == kTerminated ? SchedKind::kExited : SchedKind::kSleep;
}

void read_scheduling(Database& database, Importer& importer) {
  if (!database.has_table("SCHED_EVENTS")) return;
  BlockingCalls calls(database, importer.stacks());
  Query row = database.select(
      "SCHED_EVENTS", "SELECT globalTid, start, isSchedIn, {} FROM SCHED_EVENTS ORDER BY 1, 2",
      database.column_or_null("SCHED_EVENTS", "threadState"));
  while (row.next()) {
    const bool is_in = row.integer(2) != 0;
    importer.add_switch(
        {.time = row.time(1),
         .tid = tid_in(row.number(0)),
         .kind = is_in ? SchedKind::kSwitchIn : kind_of_switch_out(row.integer(3)),
         .stack_id = is_in ? kNoStack : calls.stack_at(row.integer(0), row.integer(1))});
  }
}

}  // namespace

Callchains::Callchains(Database& database, const std::string& table, symbols::Stacks& stacks) {
  enum Column { kId, kSymbol, kModule, kSymbolId, kModuleId, kInKernel, kUnresolved, kSpecial };
  const auto optional = [&](const char* column) { return database.column_or_null(table, column); };
  Query row = database.select(
      table,
      R"(SELECT frame.id, symbols.value, modules.value, symbol, module, {}, {}, {} FROM {} frame
         LEFT JOIN StringIds symbols ON symbols.id = symbol
         LEFT JOIN StringIds modules ON modules.id = module
         ORDER BY frame.id DESC, stackDepth DESC)",
      optional("kernelMode"), optional("unresolved"), optional("specialEntry"), table);
  FlatMap<uint32_t> frames;  // By symbol and module.
  while (row.next()) {
    if (stacks_.empty() || stacks_.back().first != row.id(kId))
      stacks_.emplace_back(row.id(kId), kNoStack);
    // These are notes such as "[Broken backtraces]", which older versions do not flag.
    if (row.integer(kSpecial) != 0 ||
        (row.text(kModule).starts_with('[') && row.text(kModule) == row.text(kSymbol)))
      continue;
    const bool is_named = row.integer(kUnresolved) == 0;
    uint32_t& frame = frames[{is_named ? row.number(kSymbolId) + 1 : 0, row.number(kModuleId)}];
    if (frame == 0) {
      frame = stacks.frame_id(
          {.function = is_named ? std::string(row.text(kSymbol)) : "",
           .file = std::string(row.text(kModule) == "[Unknown]" ? "[unknown]" : row.text(kModule)),
           .kind = row.integer(kInKernel) != 0 ? Frame::Kind::kKernel : Frame::Kind::kNative});
    }
    stacks_.back().second = stacks.push(stacks_.back().second, frame);
  }
}

StackId Callchains::stack_of(uint32_t id) const {
  const auto found = std::partition_point(stacks_.begin(), stacks_.end(),
                                          [&](const auto& entry) { return entry.first > id; });
  return found != stacks_.end() && found->first == id ? found->second : kNoStack;
}

void read_nsight_threads(Database& database, Importer& importer) {
  read_samples(database, importer);
  read_scheduling(database, importer);
  Query name = database.select(
      "ThreadNames", "SELECT globalTid, value FROM ThreadNames JOIN StringIds ON id = nameId");
  while (name.next()) importer.name_thread(tid_in(name.number(0)), name.text(1));
}

}  // namespace weave::importers
