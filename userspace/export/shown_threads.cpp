#include "export/shown_threads.h"

#include <map>
#include <set>

#include "analysis/sort_rows.h"

namespace weave::exporters {
namespace {

using timeline::TaskId;

// These count the threads of one GPU, and those of no GPU. A thread that has only
// samples is most often one of a pool, so fewer of those are shown.
constexpr size_t kMaxThreads = 8, kMaxOnlySampled = 3;

template <class Event>
void count_events(std::span<const Event> events, uint64_t ShownThread::*count,
                  std::map<TaskId, ShownThread>& threads) {
  while (!events.empty()) {
    const Event& first = events.front();
    const size_t size = timeline::equal_range_by(events, first.tid, &Event::tid).size();
    ShownThread& thread = threads[first.tid];
    thread.pid = first.pid;
    thread.tid = first.tid;
    thread.*count += size;
    events = events.subspan(size);
  }
}

std::vector<ShownThread> busiest_threads_first(const analysis::Analyses& analyses) {
  const timeline::Trace& trace = analyses.trace;
  std::map<TaskId, ShownThread> by_tid;
  if (const TaskId main = trace.first_polled_process; main != 0)
    by_tid[main] = {.pid = main, .tid = main};
  for (const auto slices : {trace.calls, trace.ranges, trace.marks, trace.operators})
    count_events(slices, &ShownThread::slices, by_tid);
  for (const auto samples : {trace.samples, trace.python_samples})
    count_events(samples, &ShownThread::samples, by_tid);

  std::vector<ShownThread> threads;
  for (const auto& [tid, thread] : by_tid) {
    if (tid != 0 && analyses.selection.has_process(thread.pid)) threads.push_back(thread);
  }
  analysis::sort_rows(threads, [](const ShownThread& a, const ShownThread& b) {
    return std::pair(a.slices, a.samples) > std::pair(b.slices, b.samples);
  });
  return threads;
}

}  // namespace

ShownThreads choose_threads(const analysis::Analyses& analyses, const TaskNames& names,
                            const ShownGpus& gpus) {
  const std::vector<ShownThread> all = busiest_threads_first(analyses);
  ShownThreads shown = {.threads = {}, .all = all.size()};
  const auto show = [&](std::optional<uint32_t> device, auto has_process) {
    size_t count = 0, only_sampled = 0;
    for (ShownThread thread : all) {
      if (!has_process(thread.pid)) continue;
      if (++count > kMaxThreads || (thread.slices == 0 && ++only_sampled > kMaxOnlySampled)) break;
      thread.device = device;
      shown.threads.push_back(thread);
    }
  };

  std::set<TaskId> placed;
  for (const ShownGpu& gpu : gpus.gpus) {
    const std::set<TaskId>& users = names.users_of(gpu.device);
    show(gpu.device, [&](TaskId pid) { return users.contains(pid) && !placed.contains(pid); });
    placed.insert(users.begin(), users.end());
  }
  const std::set<TaskId> all_users(analyses.trace.slot_pids.begin(),
                                   analyses.trace.slot_pids.end());
  show(std::nullopt, [&](TaskId pid) { return !all_users.contains(pid); });
  return shown;
}

}  // namespace weave::exporters
