#include "record/stack_resolver.h"

#include <string>
#include <utility>

#include "base/strings.h"
#include "record/child.h"
#include "symbols/binaries.h"
#include "symbols/stack_copy.h"

namespace weave::record {
namespace {

using Kind = perfdata::TaskChange::Kind;

// Beyond this, the oldest work is done without waiting for perf.
constexpr size_t kMaxDeferredBytes = size_t{128} << 20;
constexpr size_t kBytesPerWork = 160;

// An address that is in no map makes us read the process's maps, but not more often than this.
constexpr uint64_t kSnapshotIntervalNs = 100'000'000;

}  // namespace

StackResolver::StackResolver(const perfdata::Metadata& meta, ProcessSnapshots& snapshots)
    : snapshots_(snapshots),
      arch_(symbols::Architecture::named(meta.arch)),
      machine_(meta, {}, {.symfs = "", .defer_names = true}) {}

void StackResolver::add_change(perfdata::TaskChange change) {
  std::set<uint32_t>& generating = needed_.pids_with_generated_code;
  if ((change.kind == Kind::kMap && symbols::is_generated_code(change.file.path)) ||
      (change.kind == Kind::kFork && generating.contains(change.parent_pid))) {
    generating.insert(change.pid);
  }
  const bool starts_thread = change.kind == Kind::kFork && change.pid == change.parent_pid;
  if (change.kind != Kind::kName && !starts_thread) machine_.add_change(std::move(change));
}

void StackResolver::add_snapshot(uint32_t pid, uint64_t time) {
  snapshots_.write_names(pid, time);
  for (perfdata::TaskChange& map : snapshots_.write_maps(pid, time)) add_change(std::move(map));
}

// We wait a while, because a process's last records may reach us after its exit does. By then its
// pid may have been reused.
void StackResolver::note_exit(uint32_t pid, uint64_t time) {
  constexpr uint64_t kGraceNs = 3'000'000'000;
  defer(time + kGraceNs, 0, [this, pid] {
    if (is_running(pid)) return;
    machine_.forget_process(pid);
    snapshot_times_.erase(pid);
  });
}

void StackResolver::defer(uint64_t time, size_t bytes, std::function<void()> work) {
  deferred_bytes_ += bytes + kBytesPerWork;
  deferred_.emplace_hint(deferred_.end(), time, Work{.bytes = bytes, .run = std::move(work)});
}

void StackResolver::run_until(uint64_t time) {
  while (!deferred_.empty() &&
         (deferred_.begin()->first <= time || deferred_bytes_ > kMaxDeferredBytes)) {
    const auto work = deferred_.extract(deferred_.begin());
    deferred_bytes_ -= work.mapped().bytes + kBytesPerWork;
    machine_.advance_to(work.key());
    work.mapped().run();
  }
}

void StackResolver::add_definition(uint32_t pid, uint64_t time, std::string_view frames) {
  defer(time, frames.size(), [this, pid, time, text = std::string(frames)] {
    for (std::string_view rest = text; !rest.empty();) {
      const uint64_t frame = to_number(take_word(rest), 16).value_or(0);
      if (!is_named_frame(frame)) ensure_mapped(pid, time, frame - 1);
    }
  });
}

// perf may be absent, or may have lost sight of the process. The job's own stacks tell us so.
void StackResolver::ensure_mapped(uint32_t pid, uint64_t time, uint64_t address) {
  if (machine_.locate(pid, address, false).mapped) return;
  uint64_t& last_snapshot = snapshot_times_[pid];
  if (time < last_snapshot + kSnapshotIntervalNs) return;
  last_snapshot = time;
  add_snapshot(pid, time);
  machine_.advance_to(time);
  note_user_address(pid, address);
}

void StackResolver::note_user_address(uint32_t pid, uint64_t address) {
  machine_.locate(pid, address, false);
}

CallStack StackResolver::unwind(uint32_t pid, uint64_t mask, Bytes registers, Bytes stack_copy) {
  CallStack stack;
  if (arch_ == nullptr || registers.empty()) return stack;
  stack.truncated =
      !symbols::unwind_copy(machine_, pid, {*arch_, mask, registers, stack_copy},
                            [&](uint64_t address, const symbols::Location& /*location*/) {
                              stack.frames.push_back(address);
                            });
  return stack;
}

symbols::NeededSymbols StackResolver::needed_symbols() const {
  return {.binaries = machine_.used_binaries(),
          .kernel_addresses = needed_.kernel_addresses,
          .pids_with_generated_code = needed_.pids_with_generated_code};
}

}  // namespace weave::record
