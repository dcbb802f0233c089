// Follows the job's memory maps while it runs, in order to unwind copies of its stacks, and to
// learn which functions' names the recording needs.
//
// An address means something only with the maps of its time, and perf delivers those late and out
// of order. So whatever needs them is put off until perf has delivered all that came before it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <unordered_map>

#include "base/stack_records.h"
#include "record/process_snapshot.h"
#include "symbols/machine.h"
#include "symbols/saved_symbols.h"

namespace weave::symbols {
struct Architecture;
}

namespace weave::record {

// All times are on perf's clock.
class StackResolver {
 public:
  StackResolver(const perfdata::Metadata& meta, ProcessSnapshots& snapshots);

  void add_change(perfdata::TaskChange change);
  // Writes the names and maps that the process has now into the recording, and follows them.
  void add_snapshot(uint32_t pid, uint64_t time);
  // Frees what is known of the process, unless it has other threads that run on.
  void note_exit(uint32_t pid, uint64_t time);

  // Has run_until() call `work`, in the order of time. `bytes` is how much memory it holds.
  void defer(uint64_t time, size_t bytes, std::function<void()> work);
  // Call this once perf has delivered its records up to that time.
  void run_until(uint64_t time);

  // Takes the `frames` of a record that defines a stack.
  void add_definition(uint32_t pid, uint64_t time, std::string_view frames);
  void note_kernel_address(uint64_t address) { needed_.kernel_addresses.insert(address); }

  // Only deferred work may call these three. `registers` has a value for each bit of `mask`.
  void ensure_mapped(uint32_t pid, uint64_t time, uint64_t address);
  void note_user_address(uint32_t pid, uint64_t address);
  CallStack unwind(uint32_t pid, uint64_t mask, Bytes registers, Bytes stack_copy);

  symbols::NeededSymbols needed_symbols() const;

 private:
  struct Work {
    size_t bytes;
    std::function<void()> run;
  };

  ProcessSnapshots& snapshots_;
  const symbols::Architecture* arch_;
  symbols::Machine machine_;
  symbols::NeededSymbols needed_;
  std::multimap<uint64_t, Work> deferred_;
  size_t deferred_bytes_ = 0;
  std::unordered_map<uint32_t, uint64_t> snapshot_times_;  // By pid.
};

}  // namespace weave::record
